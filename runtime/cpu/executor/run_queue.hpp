// Which ready thread runs next. With no seed, blocks take turns, and so do the threads of each. With one, threads have
// random priorities, and the seed picks one of three ways to hold a thread up at a volatile or atomic access, a
// copy, or an arrival at any barrier but that of the whole block:
//
//   0  at a few accesses, picked evenly from the run, it goes behind all others (probabilistic concurrency testing)
//   1  the same, but the accesses are those at a few places in the code, so that a rare place has its chance
//   2  at every access it gets a new random priority (partial order sampling)
//
// Half of the last kind also start with turns of a few steps, which come between ordinary reads and writes.
// A thread that spins or sleeps always goes behind the others, so every order is fair.
#pragma once

#include <deque>
#include <queue>
#include <set>

#include "block.hpp"

namespace warpdog::cpu {

class RunQueue {
 public:
  explicit RunQueue(const layout::schedule& plan);

  void enrol(Block& block);
  // Takes in the threads of this block that have become ready.
  void collect(Block& block);
  void forget(const Block& finished);
  [[nodiscard]] bool empty() const;
  Thread& next(word clock);
  // The same, if that is of the block that ran last and has never run. Null otherwise, and always with a seed.
  Thread* next_if_fresh(word clock);

  void send_back(Thread& thread) { thread.priority = ++last_; }
  // Steps that a thread may take in one turn.
  std::int64_t quantum();
  [[nodiscard]] bool may_delay() const { return plan_.seed != 0 && delays_ < plan_.delays; }
  // Call it only if `may_delay`. Nothing if the thread may go on with this access, the run's `access`th. Otherwise it
  // gives way, and sleeps for this many nanoseconds.
  std::optional<word> delay_at(Thread& thread, word access, const void* pc);

 private:
  // Random priorities are below this, and those of threads that were sent back are above it.
  static constexpr word first_priorities = word{1} << 32;

  void draw_priority(Thread& thread) { thread.priority = random_.below(first_priorities); }

  struct Later {
    bool operator()(const Thread* a, const Thread* b) const { return a->priority > b->priority; }
  };

  layout::schedule plan_;

  std::deque<Block*> blocks_;
  Block* current_ = nullptr;
  word slice_end_ = 0;

  std::priority_queue<Thread*, std::vector<Thread*>, Later> threads_;
  Random random_;
  word last_ = first_priorities, turns_ = 0, delays_ = 0;
  std::set<word> change_points_;
};

}  // namespace warpdog::cpu
