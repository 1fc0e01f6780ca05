// The schedules that a search tries, in order.
#pragma once

#include <warpdog/layout/schedule.hpp>

namespace warpdog {

struct Space {
  using word = layout::word;

  word seed = 0;
  word sms = layout::usual_sms;  // of the usual machine
  bool may_be_smaller = true;
  // The program sizes its grids from the device, so it may rely on what every SM holds. Only whole SMs are taken away.
  bool adapts = false;
  word blocks = 1, threads = 1;  // the most that want to run at one time, and of the widest block
  word accesses = 0;
  bool in_order = false;

  [[nodiscard]] word room_on(word some_sms) const;
  // As many as want to run, if the executor can hold their threads.
  [[nodiscard]] word largest_room() const;
  // The simplest come first.
  [[nodiscard]] layout::schedule at(std::size_t number) const;
  // The same machine, with other timing and, unless it is in order, another order of starts.
  [[nodiscard]] layout::schedule shaken(layout::schedule schedule, std::size_t number) const;
};

}  // namespace warpdog
