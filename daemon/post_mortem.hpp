// What a GPU core dump tells. An empty `nvdisasm` is looked for.
#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

// One for each GPU that was running a kernel. Throws std::runtime_error if the file is no dump, or is damaged.
// `launch` is what a launch log knows of the overdue kernel.
std::vector<Snapshot> read_dump(const std::filesystem::path& path, const std::string& nvdisasm,
                                const Kernel& launch = {});

Report report_on_dump(const std::vector<Snapshot>& gpus);

}  // namespace warpdog
