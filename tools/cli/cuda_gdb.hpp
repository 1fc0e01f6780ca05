// Looks into a process that was started without warpdog. cuda-gdb gets in by ptrace, and is found where it is
// installed.
#pragma once

#include <sys/types.h>

#include "daemon/report/source.hpp"

namespace warpdog {

// The process goes on. Throws std::runtime_error with the reason if it cannot be dumped.
Report inspect_by_cuda_gdb(pid_t process, const std::string& nvdisasm, const SourceMap& moves);

}  // namespace warpdog
