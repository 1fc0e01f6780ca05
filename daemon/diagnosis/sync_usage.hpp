#pragma once

#include "daemon/diagnosis/finding.hpp"

namespace warpdog {

// The `lock-order` findings of a view, and with a GPU to support, the `too-large` ones. A GPU that has only a number of
// SMs has the same SMs as the one that the program ran on.
std::vector<Finding> check_sync_usage(const WaitGraph& graph, const SyncUsage& usage,
                                      const std::optional<Device>& smallest);

}  // namespace warpdog
