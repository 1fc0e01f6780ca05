// Says which thread of a kernel has done what a GPU would not allow, and at which line.
#pragma once

#include <string_view>

#include "block.hpp"

namespace warpdog::cpu {

// `deed` goes on from "thread 3 of block 1 of kernel".
void report_fault(const Thread& thread, const Trace& trace, std::string_view deed);

// Call it on the thread that runs kernels. A bad address or a division by zero in one is then reported, before the
// signal takes the course that it would have taken.
void report_signals_in_kernels();

}  // namespace warpdog::cpu
