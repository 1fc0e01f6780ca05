// Saved reports: one JSON file for each, named by its id.
#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

// $WARPDOG_STORE, or warpdog/reports in the user's XDG state directory.
std::filesystem::path store_directory();

// Gives the report a new id and saves it. Throws, and leaves it without one, if that fails.
void save(const std::filesystem::path& store, Report& report);

// The file of the report with this id, or of the newest if it is "last".
std::optional<std::filesystem::path> find_report(const std::filesystem::path& store, const std::string& id);

}  // namespace warpdog
