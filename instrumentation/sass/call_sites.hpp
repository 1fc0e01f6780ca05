#pragma once

#include "instrumentation/sass/control_flow_graph.hpp"

namespace warpdog::sass {

// The line of a stack that a user would look at. A helper that does nothing but wait or signal serves many places, so
// its call says more than its own line. `stack` is innermost first, and not empty.
Site users_call(const ControlFlowGraph& flow, const std::vector<Site>& stack);

}  // namespace warpdog::sass
