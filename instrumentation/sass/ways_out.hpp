// What can make a thread leave a loop. A proof that it never will rests on this, so whatever is in doubt counts as a
// way out.
#pragma once

#include "instrumentation/sass/control_flow_graph.hpp"

namespace warpdog::sass {

bool reads_a_clock(const Instruction& instruction);
bool probes_global_memory(const Instruction& instruction);

// Whether a thread stays in the loop, and changes nothing, for as long as the word of this probe and its block's shared
// memory stay as they are.
bool is_left_only_by_a_write(const ControlFlowGraph& flow, const Steps& loop, const Instruction& probe);

}  // namespace warpdog::sass
