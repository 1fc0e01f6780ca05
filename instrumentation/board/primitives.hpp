// What a primitive holds, read from a copy of it. <warpdog/layout/objects.hpp> gives the insides.
#pragma once

#include "instrumentation/board/launches.hpp"

namespace warpdog::board {

// The threads and blocks that a lock, semaphore or turnstile lists as its recent holders.
std::vector<word> actors_in(const layout::object& object, const Copy& copy);

// Empty if the peers are more, or further out, than a grid can have.
Ranges blocks_of(Peers peers);

// The answers of the waiters that want the same thing at the same line.
using Group = std::vector<const Answer*>;

// `copy` has not changed since the one before. The launches of its holders are added to `launches`.
PrimitiveState state_of(const Round& round, const Group& group, const layout::object& object, const Copy& copy,
                        Launches& launches);

}  // namespace warpdog::board
