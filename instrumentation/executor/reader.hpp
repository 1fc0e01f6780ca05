// The watchdog's side of an executor log.
#pragma once

#include <warpdog/layout/executor_log.hpp>

#include "instrumentation/snapshot.hpp"

namespace warpdog::executor {

// Without the states of its blocks.
Kernel kernel_of(const layout::executor::launch& launch);

// It trusts nothing in the picture: what makes no sense is left out.
Snapshot snapshot_of(const layout::executor::log& log);

}  // namespace warpdog::executor
