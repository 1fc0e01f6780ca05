// The last events at a lock, latch or turnstile.
#pragma once

#include "instrumentation/board/copies.hpp"

namespace warpdog::board {

// The oldest first. `peers` are those of any waiter there.
std::vector<PrimitiveEvent> history_of(const layout::board& board, const layout::object& object, Peers peers,
                                       const Copy& copy);

}  // namespace warpdog::board
