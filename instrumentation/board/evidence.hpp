// What one round of an inquiry has read from a board, and the Snapshot that it amounts to.
#pragma once

#include <set>

#include "instrumentation/board/copies.hpp"

namespace warpdog::board {

struct Evidence {
  const layout::board& board;  // for what never changes: the machine, strings and kernel names
  Directory objects;
  std::vector<Answer> waiters;  // each answered a roll call before the copies were made, and one after
  bool has_all_waiters = true;
  Copies copies;
  bool has_all_copies = true;

  // For each copy, how long it has been the same. Zero if it differs from the one before.
  std::map<Element, Duration> quiet;
  // For each running block, by watch and index: the time since it started or beat.
  std::map<std::pair<Index, Index>, Duration> silent;
  // For each lock that waiters try in vain: how often it has been taken meanwhile.
  std::map<Element, word> overtaken;
  Duration time{}, job_silent{};
  word now = 0;  // the device's clock
};

Device device_of(layout::machine machine);
Snapshot snapshot_of(const Evidence& evidence);

}  // namespace warpdog::board
