#pragma once

#include <warpdog/layout/board.hpp>

#include "instrumentation/habits.hpp"

namespace warpdog::board {

// Once the program has let go of the board.
Habits read_habits(const layout::board& board);

}  // namespace warpdog::board
