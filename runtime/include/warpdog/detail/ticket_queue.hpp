// A first-come, first-served queue for a number of permits: the heart of the mutex and the semaphore.
#pragma once

#include <warpdog/detail/primitive.hpp>

namespace warpdog::detail {

class ticket_queue : public primitive {
 public:
  template <class Primitive>
  __device__ __forceinline__ ticket_queue(block& self, ref<Primitive> shared, scope who, unsigned permits, site where)
      : primitive(self, shared, who, where), permits_(permits) {}

  // Only the thread that `enter` chose may call `take`, `try_take`, `give` and `give_in_turn`.
  __device__ __forceinline__ bool take(layout::kind type, site where) {
    const word ticket = add(words() + layout::tickets, layout::step);
    const auto count_ahead = [&](word released) {
      const long long missing = shortfall(ticket, released);
      return missing <= 0 ? 0 : turns_for(static_cast<unsigned>(missing), permits_);
    };
    // This load does not depend on the ticket, so its latency overlaps that of the addition.
    const word first = load_acquire(words());
    const auto note = [&] { note_taken(ticket, actor(), where); };
    if ((first & layout::poison) != 0 || shortfall(ticket, first) > 0)
      return queue_up(
          needing(type, where), type == layout::kind::mutex, count_ahead,
          [&](word released) { return released == ticket; }, note);
    note();
    return true;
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
        note_taken(ticket, actor(), where);
        return true;
      }
      ticket = found;
    }
  }

  __device__ __forceinline__ void give(unsigned count, site where) {
    word* const counter = for_one_lane(words());
    unsigned number = ticket_;
    // The history needs a number for this release. A ticket will do, which saves waiting for the atomic's result.
    if (has_ticket_)
      increase_release(counter, count * layout::step);
    else
      number = static_cast<unsigned>(add_release(words(), count * layout::step) / layout::step);
    note_given(number, where);
  }

  // Gives back the only permit, and returns the ticket that was being served.
  __device__ __forceinline__ unsigned give_in_turn(site where) {
    const auto served = static_cast<unsigned>(add_release(words(), layout::step) / layout::step);
    note_given(served, where);
    return served;
  }

  [[nodiscard]] __device__ bool has_ticket() const { return has_ticket_; }
  [[nodiscard]] __device__ unsigned ticket() const { return ticket_; }

 private:
  // How many more releases this ticket needs. A difference, so that the counters may wrap.
  [[nodiscard]] __device__ long long shortfall(word ticket, word released) const {
    return static_cast<long long>(ticket - released) / static_cast<long long>(layout::step) + 1 - permits_;
  }

  __device__ __forceinline__ void note_taken(word ticket, word who, site where) {
    ticket_ = static_cast<unsigned>(ticket / layout::step);
    has_ticket_ = true;
    record(2 * ticket_, layout::history::event::acquired, ticket_, who, where);
  }

  __device__ __forceinline__ void note_given(unsigned number, site where) {
    has_ticket_ = false;
    record(2 * number + 1, layout::history::event::released, number, actor(), where);
  }

  unsigned permits_;
  unsigned ticket_ = 0;
  bool has_ticket_ = false;
};

}  // namespace warpdog::detail
