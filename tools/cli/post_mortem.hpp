#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

// What a GPU core dump tells. An empty `nvdisasm` is looked for. Throws std::runtime_error if the file is no dump, or
// is damaged.
Report report_on_dump(const std::filesystem::path& path, const std::string& nvdisasm);

}  // namespace warpdog
