// The paths of a barrier's members: how often each has arrived from each line.
#pragma once

#include "instrumentation/board/copies.hpp"

namespace warpdog::board {

// Compares the paths of the members `waiters`, which wait at the place `where`, with those of the members `behind`,
// which have yet to arrive. Members are given by their ranks.
PathComparison compare_paths(const layout::board& board, const Copy& barrier, Index capacity, Index members,
                             const std::vector<Index>& waiters, word where, const Ranges& behind);

}  // namespace warpdog::board
