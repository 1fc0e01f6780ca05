// How fast the kernels on a board advance, from their heartbeats alone.
#pragma once

#include <warpdog/layout/board.hpp>

#include "instrumentation/model/snapshot.hpp"

namespace warpdog::board {

struct Pace {
  Index beating = 0;            // blocks, up to layout::beat_slots
  double steps_per_second = 0;  // of the median block: rounds, tickets, or what it passes to progress()
};

class PaceMeter {
 public:
  // Since the last call.
  Pace measure(const layout::board& board);

 private:
  std::map<Index, layout::word> beats_;
  bool has_looked_ = false;
};

}  // namespace warpdog::board
