// Walks the wait-for graph of the stuck waits to its roots.
#pragma once

#include "daemon/diagnosis/finding.hpp"
#include "daemon/diagnosis/stuck.hpp"

namespace warpdog {

std::vector<Cause> find_causes(const WaitGraph& graph, const Stuck& stuck);

}  // namespace warpdog
