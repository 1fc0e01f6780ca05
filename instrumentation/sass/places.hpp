// What it means for a thread to be at some instruction, as far as the code alone tells.
#pragma once

#include "instrumentation/sass/control_flow_graph.hpp"

namespace warpdog::sass {

// A loop that does nothing but wait for a probe to give another answer.
struct Poll {
  const Instruction* probe = nullptr;
  // Each is there only if the registers hold it at this place.
  std::optional<Operand> address, seen, wanted, written;
  std::optional<Operand> swapped;  // what a compare-and-swap puts `written` in the place of
  std::optional<Comparison> ends_when;
  bool has_other_words = false;  // that end the loop too
  bool is_left_only_by_a_write = false;
  std::set<Register> scratch;  // that differ from one pass to the next, though the thread gets nowhere
};

struct Place {
  const Instruction* at = nullptr;
  // The block barriers that a warp here may be held by, latest first. A warp runs on past a barrier until it needs
  // something, and of those with a guard, only one whose guard holds counts.
  std::vector<const Instruction*> barriers;
  std::optional<Poll> poll;
  bool polls_as_a_block = false;  // the barriers are part of the poll
  const Instruction* loop_test = nullptr;
  bool awaits_earlier_kernel = false;  // in a programmatic dependent launch
  // Of the loops around it, but for its poll. A thread that goes round such a one may come back to the very same state.
  bool in_timed_loop = false, in_probing_loop = false;
};

Place place_of(const ControlFlowGraph& flow, std::size_t step);

}  // namespace warpdog::sass
