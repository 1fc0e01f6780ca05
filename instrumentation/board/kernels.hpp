// The launches in a Snapshot: which blocks run, have exited or have not started, from the watches' ledgers.
#pragma once

#include "instrumentation/board/evidence.hpp"

namespace warpdog::board {

// The blocks of a ledger that have threads left, and how many.
std::map<Index, Index> live_blocks(const Copy& ledger);

// What a checked launch has put on the board.
Kernel known_kernel(const layout::board& board, std::size_t index);

class Kernels {
 public:
  // Lists the launches that have waiters.
  Kernels(const Evidence& evidence, Snapshot& into);

  [[nodiscard]] std::size_t of_waiter(const Answer& waiter) const { return current_.at(waiter.launch); }
  [[nodiscard]] const Kernel& at(std::size_t kernel) const { return snapshot_.kernels[kernel]; }

  // The thread or block that holds something. Its launch is listed if it is not yet.
  Party holder(word actor, Party::Role role = Party::Role::owes);
  // A logical block of this kernel, whose call has returned.
  Party returned_logical_block(std::size_t kernel, Index block);

 private:
  void add_current(LaunchId launch, const std::vector<const Answer*>& waiters, bool has_watch_to_itself);
  [[nodiscard]] const Copy* ledger(Index watch) const;
  [[nodiscard]] bool has_left(word actor) const;
  std::size_t other(LaunchId launch, Kernel::Relation relation);

  const Evidence& evidence_;
  Snapshot& snapshot_;
  std::map<LaunchId, std::size_t> current_;
  std::map<std::pair<LaunchId, Kernel::Relation>, std::size_t> others_;
};

}  // namespace warpdog::board
