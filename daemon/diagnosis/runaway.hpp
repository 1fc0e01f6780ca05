#pragma once

#include "daemon/diagnosis/finding.hpp"

namespace warpdog {

// A board only sees that a runaway is in no watched wait. This is the wait in which a sample shows it, unless the
// samples have no launch that fits, or several.
std::optional<std::size_t> locate_runaway(const WaitGraph& graph, const Cause& cause);

}  // namespace warpdog
