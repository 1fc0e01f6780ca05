// A close look at kernels in which no block has started or ended for a while. Each access, barrier, sleep and
// pre-emption samples the thread's whole state. Work that gets anywhere keeps bringing new states, or new values in
// memory; a hang soon brings none.
#pragma once

#include <list>
#include <unordered_map>
#include <unordered_set>

#include <warpdog/layout/executor_log.hpp>

#include "block.hpp"

namespace warpdog::cpu {

// Of the reads that a thread repeats, the one that best stands for its wait.
struct Poll {
  Access access;
  Trace trace;
  word repeats = 0;
  std::optional<word> wanted;  // what it compares the value with
};

// What a thread has done during the inspection.
struct ThreadSamples {
  word samples = 0, states = 0;
  word epoch = 0, stale = 0;  // samples since the last news from anybody
  const void* lowest_pc = nullptr;
  Trace trace{};  // there
  std::optional<Poll> poll;
  bool has_met_its_block = false, is_in_watched_wait = false;
};

class Inspection {
 public:
  using Motion = layout::executor::motion;

  // It gives up after `budget` new states, unless it has been asked for: then it ends when all threads are known.
  Inspection(const std::list<Block>& resident, word budget, bool is_asked_for, word clock);

  void sample(const Thread& thread, const void* pc);
  void note_read(const Thread& thread, const Access& access);
  void note_comparison(word a, word b);
  // Before the write. The next call of `settle` sees whether it has changed anything.
  void note_write(const void* at, std::size_t size);
  void settle(const Thread& thread);
  void note_barrier(const Thread& thread) { by_thread_[&thread].has_met_its_block = true; }
  void note_watched_wait(const Thread& thread) { by_thread_[&thread].is_in_watched_wait = is_spoilt_ = true; }
  // Something has happened that states do not show: the clock was read, or a block has started or ended.
  void note_change() { is_spoilt_ = true; }
  void forget(const Block& finished);

  // Nothing while it goes on.
  std::optional<Motion> outcome(word clock);
  [[nodiscard]] bool is_asked_for() const { return is_asked_for_; }
  [[nodiscard]] const ThreadSamples& samples_of(const Thread& thread) const;

 private:
  struct Write {
    const void* at;
    std::size_t size;
    word before;
  };

  bool is_news(word hash);
  [[nodiscard]] bool all_are_stale() const;

  const std::list<Block>& resident_;
  word budget_, begun_;
  bool is_asked_for_, is_spoilt_ = false;
  word threads_ = 0, samples_ = 0, next_check_ = 0;

  std::unordered_map<const Thread*, ThreadSamples> by_thread_;
  std::unordered_set<word> known_;
  word epoch_ = 1;
  bool memory_circles_ = false;  // it has changed in this epoch
  std::vector<Write> writes_;
  Poll* awaits_comparison_ = nullptr;
};

}  // namespace warpdog::cpu
