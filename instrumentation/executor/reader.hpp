// The watchdog's side of an executor log.
#pragma once

#include <warpdog/layout/executor_log.hpp>

#include "instrumentation/model/snapshot.hpp"

namespace warpdog::executor {

// Without the states of its blocks.
Launch launch_of(const layout::executor::launch& entry);

// Of the log's state dump. It trusts nothing there: what makes no sense is left out.
Snapshot snapshot_of(const layout::executor::log& log);

}  // namespace warpdog::executor
