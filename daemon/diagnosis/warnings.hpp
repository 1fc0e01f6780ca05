#pragma once

#include "daemon/report/report.hpp"
#include "instrumentation/habits.hpp"

namespace warpdog {

// The `lock-order` warnings, and with a GPU to support, the `too-large` ones. A GPU that has only a number of SMs has
// the same SMs as the one that the program ran on.
std::vector<Finding> warn_of(const Habits& habits, const std::optional<Device>& smallest);

}  // namespace warpdog
