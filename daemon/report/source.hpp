#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

// Folders in which the source was compiled, and where each is now.
using SourceMap = std::vector<std::pair<std::filesystem::path, std::filesystem::path>>;

// Adds the text of the lines that the report names, or a note that none can be read. Relative paths start at
// `directory`.
void quote_source(const std::filesystem::path& directory, const SourceMap& moves, Report& report);

}  // namespace warpdog
