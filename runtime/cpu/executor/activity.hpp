// What one thread has been doing during an inspection, for the report. It has no part in deciding whether it hangs.
#pragma once

#include <map>
#include <optional>

#include "block.hpp"

namespace warpdog::cpu {

// The volatile or atomic reads that a thread makes of one word at one place in the code.
struct Poll {
  Access access;         // the last of them
  Trace trace{};         // valid once it `repeats`
  bool repeats = false;  // it has read the same value twice in a row
  bool has_changed_it = false;
  bool has_swapped = false;    // it is a compare-and-swap, and has found what it expected
  std::optional<word> wanted;  // what it compares the value with
};

class Activity {
 public:
  // These are called on the thread's own stack, since they take traces.
  void note_sample(const void* pc);
  void note_read(const Access& access);
  // The first comparison of the value just read, before the next sample, tells what the thread wants.
  void note_comparison(word a, word b);

  // Of the reads that it repeats, the one that best stands for its wait. Null if it waits for no word.
  [[nodiscard]] const Poll* poll() const;
  [[nodiscard]] word samples() const { return samples_; }
  // At the lowest address at which it was sampled, so that all threads of one loop give the same line.
  [[nodiscard]] const Trace& trace() const { return trace_; }

  bool has_met_its_block = false, is_in_watched_wait = false, compares_nan = false;

 private:
  word samples_ = 0;
  const void* lowest_pc_ = nullptr;
  Trace trace_{};
  std::map<std::pair<const void*, const void*>, Poll> polls_;  // by place and word
  Poll* awaits_comparison_ = nullptr;
};

}  // namespace warpdog::cpu
