// Whom the waiters at a primitive wait for, read from a copy of it. <warpdog/layout/objects.hpp> gives the insides.
#pragma once

#include "instrumentation/board/kernels.hpp"

namespace warpdog::board {

// The threads and blocks that a lock, semaphore or turnstile lists as its recent holders.
std::vector<word> actors_in(const layout::object& object, const Copy& copy);

// Empty if the peers are more, or further out, than a grid can have.
Ranges blocks_of(Peers peers);

// Fills in the parties and progress of the wait that `waiter` is in. `copy` has not changed since the one before.
void find_parties(const Evidence& evidence, const Answer& waiter, const layout::object& object, const Copy& copy,
                  Kernels& kernels, Wait& wait);

}  // namespace warpdog::board
