#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

// Diagnoses a GPU core dump. Throws std::runtime_error if the file is none, or is damaged. An empty
// `nvdisasm` is looked for. The last two are what a launch log adds.
Report report_on_dump(const std::filesystem::path& path, const std::string& nvdisasm,
                      const std::vector<std::string>& host_calls = {}, const Kernel& launch = {});

}  // namespace warpdog
