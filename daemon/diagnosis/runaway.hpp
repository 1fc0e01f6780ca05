#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

// A board only sees that a runaway is in no watched wait. This moves the finding's site to where a dump or the executor
// shows it, unless several kernels fit.
void locate_runaway(Finding& finding, const std::vector<Snapshot>& gpus);

}  // namespace warpdog
