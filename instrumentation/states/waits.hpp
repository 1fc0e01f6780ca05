// The two halves of `waits_in`, and what they share.
#pragma once

#include "instrumentation/states/states.hpp"

namespace warpdog::states {

// Barriers, mbarriers, shared memory, registers and plain loops: all that is settled within a block or its cluster.
std::vector<Wait> waits_within_blocks(const Launch& launch);

// Polls of global memory. Unless a lock's holder is known, the polls' own values must tell who is awaited.
std::vector<Wait> waits_between_blocks(const Launch& launch);

// A wait at the place of these lanes, with nobody in it yet.
Wait wait_at(const Launch& launch, const State& state, Primitive primitive, std::string name);

// The threads of one block that are doing something else.
Ranges threads_apart_from(const Block& block, Doing doing);

}  // namespace warpdog::states
