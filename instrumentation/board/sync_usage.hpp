#pragma once

#include <warpdog/layout/board.hpp>

#include "instrumentation/model/snapshot.hpp"

namespace warpdog::board {

// A view of what the board's kernels have done, once the program has let go of it.
DeviceView read_sync_usage(const layout::board& board);

}  // namespace warpdog::board
