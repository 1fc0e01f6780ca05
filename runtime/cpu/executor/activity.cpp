#include "activity.hpp"

#include <set>

namespace warpdog::cpu {
namespace {

// Of a thread's reads, the one with the lowest rank stands for its wait. It prefers a word that the thread has not
// changed, then a lock to a flag, the first test of a loop to the others, and a flag that has not been raised.
auto rank(const Poll& poll) {
  const Access& access = poll.access;
  return std::tuple(poll.has_changed_it, !access.tries_to_take, access.pc, access.seen, access.at);
}

}  // namespace

void Activity::note_sample(const void* pc) {
  ++samples_;
  awaits_comparison_ = nullptr;
  if (lowest_pc_ != nullptr && pc >= lowest_pc_) return;
  lowest_pc_ = pc;
  trace_ = take_trace();
}

void Activity::note_read(const Access& access) {
  const auto [entry, is_new] = polls_.try_emplace({access.pc, access.at});
  Poll& poll = entry->second;
  if (!is_new && poll.access.seen == access.seen && !std::exchange(poll.repeats, true)) poll.trace = take_trace();
  poll.access = access;
  poll.has_changed_it |= access.changes_it;
  poll.has_swapped |= access.compares && access.seen == access.expected;
  awaits_comparison_ = &poll;
}

void Activity::note_comparison(word a, word b) {
  if (awaits_comparison_ == nullptr) return;
  const word seen = awaits_comparison_->access.seen;
  if (a == seen || b == seen) std::exchange(awaits_comparison_, nullptr)->wanted = a == seen ? b : a;
}

const Poll* Activity::poll() const {
  // A compare-and-swap loop on a float may succeed and still try again, since a NaN is not equal to itself. Such a
  // thread is not waiting for anybody to change that word.
  std::set<const void*> not_awaited;
  for (const auto& [key, poll] : polls_)
    if (compares_nan && poll.has_swapped) not_awaited.insert(poll.access.at);

  const Poll* best = nullptr;
  for (const auto& [key, poll] : polls_)
    if (poll.repeats && !not_awaited.contains(poll.access.at) && (best == nullptr || rank(poll) < rank(*best)))
      best = &poll;
  return best;
}

}  // namespace warpdog::cpu
