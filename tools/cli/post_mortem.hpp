#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

struct DumpFile {
  std::filesystem::path path;
  std::string name = path;  // as the user knows it
};

enum class DumpTimes { unknown, known_to_be_apart };

// Dumps of one process, the earliest first. Throws std::runtime_error with what is wrong with which.
Report report_on_dumps(const std::vector<DumpFile>& dumps, const std::string& nvdisasm,
                       DumpTimes times = DumpTimes::unknown);

}  // namespace warpdog
