// A first-come, first-served queue for a number of permits: the heart of the mutex and the semaphore.
#pragma once

#include <warpdog/detail/primitive.hpp>

namespace warpdog::detail {

class ticket_queue : public primitive {
 public:
  __device__ __forceinline__ ticket_queue(block& self, word* words, scope who, unsigned permits)
      : primitive(self, words, who), permits_(permits) {}

  // These three are for the thread that `enter` chose.
  __device__ __forceinline__ bool take(layout::kind type, site where) {
    const word ticket = add(words() + layout::tickets, layout::step);
    const bool passed = wait_for_word(needing(type, where), [&](word released) {
      const long long missing = shortfall(ticket, released);
      if (missing > 0) back_off(static_cast<word>(missing) / (permits_ + word{1}));
      return missing <= 0;
    });
    if (passed) note_taken(ticket, where);
    return passed;
  }

  __device__ __forceinline__ bool try_take(site where) {
    for (word ticket = load(words() + layout::tickets);;) {
      const word released = load_acquire(words());
      if ((released & layout::poison) != 0 || shortfall(ticket, released) > 0) {
        refuse();
        return false;
      }
      const word found = replace(words() + layout::tickets, ticket, ticket + layout::step);
      if (found == ticket) {
        note_taken(ticket, where);
        return true;
      }
      ticket = found;
    }
  }

  // Returns the number of releases before this one.
  __device__ __forceinline__ unsigned give(unsigned count, site where) {
    const auto number = static_cast<unsigned>(add_release(words(), count * layout::step) / layout::step);
    record(2 * number + 1, layout::history::event::released, number, where);
    self().progress(number);
    return number;
  }

 private:
  // How many more releases this ticket needs. A difference, so that the counters may wrap.
  [[nodiscard]] __device__ long long shortfall(word ticket, word released) const {
    return static_cast<long long>(ticket - released) / static_cast<long long>(layout::step) + 1 - permits_;
  }

  __device__ __forceinline__ void note_taken(word ticket, site where) {
    const auto number = static_cast<unsigned>(ticket / layout::step);
    record(2 * number, layout::history::event::acquired, number, where);
    self().progress(number);
  }

  unsigned permits_;
};

}  // namespace warpdog::detail
