// Copies of device memory: which to ask the courier for, and what came back.
#pragma once

#include <span>

#include "instrumentation/board/roll_call.hpp"

namespace warpdog::board {

// The first `size` words of an element, run-length encoded.
struct Copy {
  Index size = 0;
  std::map<Index, word> runs;

  // Zero past the end.
  [[nodiscard]] word at(Index offset) const { return offset < size ? std::prev(runs.upper_bound(offset))->second : 0; }
  bool operator==(const Copy&) const = default;

  // Calls visit(offsets - first, value) for each run that is not zero in the `count` words from `first`.
  template <class Visit>
  void for_each_run(Index first, Index count, Visit visit) const {
    for (auto run = runs.begin(); run != runs.end(); ++run) {
      const auto next = std::next(run);
      const word begin = std::max(run->first, first);
      const word end = std::min<word>(next == runs.end() ? size : next->first, word{first} + count);
      if (begin < end && run->second != 0)
        visit(Interval(static_cast<Index>(begin - first), static_cast<Index>(end - first)), run->second);
    }
  }
};

using Copies = std::map<PrimitiveId, Copy>;

struct Request {
  PrimitiveId element;
  Index size = 0;
};

// Ledgers come first: a block's signals are visible before its exit is, so "exited, and has not signalled" is only
// sound in this order. `earlier` names the holders whose ledgers matter. If there are too many primitives, those
// waited for longest are asked for.
std::vector<Request> plan_copies(std::span<const Answer> waiters, const Directory& objects, const Copies& earlier);

void write_requests(layout::board& board, std::span<const Request> requests, const Directory& objects);

// Lacks what was freed meanwhile, or did not fit on the board.
Copies read_copies(const layout::board& board, std::span<const Request> requests);

}  // namespace warpdog::board
