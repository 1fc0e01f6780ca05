// The paths of a barrier's members: how often each has arrived from each line.
#pragma once

#include "instrumentation/board/copies.hpp"

namespace warpdog::board {

// Compares the path of the member `waiter`, which waits at the place `where`, with the commonest one among the members
// `behind`, which have yet to arrive. Members are given by their ranks.
PathComparison compare_paths(const layout::board& board, const Copy& barrier, Index capacity, Index members,
                             Index waiter, word where, const Ranges& behind);

}  // namespace warpdog::board
