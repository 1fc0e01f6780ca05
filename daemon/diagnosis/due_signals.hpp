#pragma once

#include "daemon/diagnosis/finding.hpp"

namespace warpdog {

// The signals that would end a cause's own waits, each with the line of its wait.
std::vector<std::pair<Site, DueSignal>> due_signals(const WaitGraph& graph, const Cause& cause);

}  // namespace warpdog
