// Who has arrived at a block's mbarriers and counted barriers, and from which lines. It serves reports alone.
#pragma once

#include <bitset>
#include <map>
#include <vector>

#include "machine.hpp"
#include "stack.hpp"

namespace warpdog::cpu {

using ThreadSet = std::bitset<threads_per_block>;

class Arrivals {
 public:
  struct Key {
    unsigned number = 0;             // of one of the block's own barriers
    const void* mbarrier = nullptr;  // or the address of this

    auto operator<=>(const Key&) const = default;
  };

  struct Sender {
    unsigned block = 0;
    bool brings_bytes = false;

    auto operator<=>(const Sender&) const = default;
  };

  // The arrivals from one place in the code.
  struct Line {
    Sender sender;
    word place = 0;
    Trace trace{};
    ThreadSet threads;
    unsigned last_thread = 0;
    word last_phase = 0, last_order = 0;
  };

  struct Attendance {
    ThreadSet always, now;  // in every phase that has ended, and in the present one
  };

  struct History {
    word phase = 0;
    std::vector<Line> lines;
    std::map<Sender, Attendance> attendance;
    Attendance onlookers{ThreadSet().set(), {}};  // of the barrier's block: who has found the phase before to be over

    // The threads of this line that have not come yet, though they have in every phase before.
    [[nodiscard]] ThreadSet due_from(const Line& line) const {
      const Attendance& its = attendance.at(line.sender);
      return line.threads & its.always & ~its.now;
    }

    // Whether this phase may be the turn of other threads than those that came before. `block` is the barrier's, and
    // `waiting` its threads that wait there.
    [[nodiscard]] bool may_be_taking_turns(unsigned block, unsigned threads_in_block, const ThreadSet& waiting) const;

    // Whether this thread of the barrier's block may be waiting for an earlier phase than the present one.
    [[nodiscard]] bool may_have_lapped(unsigned block, unsigned thread) const {
      const auto own = attendance.find({block});
      const bool has_arrived = own != attendance.end() && own->second.now[thread];
      return phase != 0 && !has_arrived && !(onlookers.always[thread] && onlookers.now[thread]);
    }
  };

  // Call it on the stack of the thread that arrives. `place` tells its calls apart.
  void note(Key key, Sender sender, unsigned thread, word place);
  void note_passed_wait(Key key, unsigned thread);
  void end_phase(Key key);
  void forget(Key key) { histories_.erase(key); }
  // Null if nobody has arrived there.
  [[nodiscard]] const History* history_of(Key key) const;

 private:
  std::map<Key, History> histories_;
  word count_ = 0;
};

}  // namespace warpdog::cpu
