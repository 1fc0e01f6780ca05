// Blocks that return before they make their `warpdog::block` leave no mark, so their board cannot tell that they have.
#pragma once

#include "daemon/diagnosis/finding.hpp"

namespace warpdog {

// Whether a cause accuses blocks that its board has not seen to start or to exit.
bool accuses_unmarked(const Cause& cause);

// An inferred cause as it is, or else as an early exit of those whom it accuses and a sample shows to have exited.
Cause with_unmarked_exits(const WaitGraph& graph, Cause cause);

}  // namespace warpdog
