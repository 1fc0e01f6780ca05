// A dump holds only resident blocks. Whether the others have exited or never started is told from the room left.
#pragma once

#include "instrumentation/dump/core.hpp"

namespace warpdog::dump {

// Without limits on blocks and shared memory if the architecture is unknown.
Device device_of(const Gpu& gpu);

// All but its name.
Kernel kernel_of(const Gpu& gpu, const Grid& grid);

}  // namespace warpdog::dump
