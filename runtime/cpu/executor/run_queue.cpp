#include "run_queue.hpp"

namespace warpdog::cpu {

RunQueue::RunQueue(const layout::schedule& plan) : plan_(plan), random_(plan.seed) {
  // A generator of their own, so that fewer delays are the first of the same ones.
  Random points(~plan.seed);
  for (word left = std::min(1 + points.below(3), plan.delays); left != 0; --left)
    change_points_.insert(1 + points.below(std::max<word>(plan.span, 1)));
}

void RunQueue::enrol(Thread& thread) { thread.priority = random_.below(first_priorities); }

void RunQueue::collect(Block& block) {
  if (plan_.seed != 0)
    for (; !block.ready.empty(); block.ready.pop_front()) threads_.push(block.ready.front());
  else if (&block != current_ && !block.ready.empty() && !std::exchange(block.queued, true))
    blocks_.push_back(&block);
}

void RunQueue::forget(const Block& finished) {
  if (current_ == &finished) current_ = nullptr;
}

bool RunQueue::empty() const {
  return threads_.empty() && blocks_.empty() && (current_ == nullptr || current_->ready.empty());
}

Thread& RunQueue::next(word clock) {
  if (plan_.seed != 0) {
    Thread& thread = *threads_.top();
    threads_.pop();
    // Otherwise threads that keep waking each other at barriers would shut the others out.
    if (++turns_ % 512 == 0) send_back(thread);
    return thread;
  }
  if (current_ == nullptr || clock >= slice_end_ || current_->ready.empty()) {
    if (Block* last = std::exchange(current_, nullptr)) collect(*last);
    current_ = blocks_.front();
    blocks_.pop_front();
    current_->queued = false;
    // Long enough for many barriers, since a block that has just run is in the cache.
    slice_end_ = clock + current_->threads.size() * static_cast<word>(quantum()) / 2;
  }
  Thread& thread = *current_->ready.front();
  current_->ready.pop_front();
  return thread;
}

std::int64_t RunQueue::quantum() {
  if (plan_.seed == 0) return 2000;
  const bool is_short = plan_.seed % 6 == 5 && turns_ < plan_.delays / 8;
  return is_short ? 2 + static_cast<std::int64_t>(random_.below(32)) : 50'000;
}

std::optional<word> RunQueue::delay_at(Thread& thread, word access, const void* pc) {
  if (plan_.seed == 0 || delays_ >= plan_.delays) return std::nullopt;
  if (plan_.seed % 3 == 2) {
    ++delays_;
    if (thread.priority < first_priorities) enrol(thread);
    return 0;
  }
  // The offset in its page is all of an address that is the same on every run.
  const word luck = layout::mix(layout::mix(1, plan_.seed), reinterpret_cast<word>(pc) % 4096);
  const bool is_chosen = plan_.seed % 3 == 0 ? change_points_.contains(access)
                                             : luck % 4 == 0 && random_.below(word{1} << (luck / 4 % 4 * 2)) == 0;
  if (!is_chosen) return std::nullopt;
  ++delays_;
  send_back(thread);
  // Up to 8 ms, so that it also outlasts the others' work and sleep.
  return random_.below(2) == 0 ? 0 : word{1024} << random_.below(14);
}

}  // namespace warpdog::cpu
