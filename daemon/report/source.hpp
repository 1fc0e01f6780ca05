#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

// Adds the text of the lines that the report names, where they can be read. Relative paths start at `directory`.
void quote_source(const std::filesystem::path& directory, Report& report);

}  // namespace warpdog
