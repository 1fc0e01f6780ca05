#include "run_queue.hpp"

namespace warpdog::cpu {
namespace {

// A change to any of these changes what a schedule means.
constexpr word most_change_points = 3;
constexpr word turns_per_demotion = 512;
// The length of a turn: with no seed, with one, and the range of the short turns that some seeds start with.
constexpr std::int64_t plain_turn_steps = 2000, seeded_turn_steps = 50'000;
constexpr std::int64_t shortest_turn_steps = 2, short_turn_lengths = 32;
constexpr word delays_per_short_turn = 8;
// A delay is a power of two from 1 us to 8 ms, so that it can also outlast the other threads' work and sleep.
constexpr word shortest_delay_ns = 1024, delay_lengths = 14;
constexpr word page_bytes = 4096;

// The ways to hold a thread up, as run_queue.hpp lists them.
enum class Delays { at_change_points, at_places, at_every_access };

Delays delays_of(const layout::schedule& plan) { return static_cast<Delays>(plan.seed % 3); }

}  // namespace

RunQueue::RunQueue(const layout::schedule& plan) : plan_(plan), random_(plan.seed) {
  // The change points have a generator of their own, so that shrinking `delays` keeps the first of the same points.
  Random points(~plan.seed);
  for (word left = std::min(1 + points.below(most_change_points), plan.delays); left != 0; --left)
    change_points_.insert(1 + points.below(std::max<word>(plan.span, 1)));
}

void RunQueue::enrol(Block& block) {
  if (plan_.seed != 0)
    for (Thread& thread : block.threads) draw_priority(thread);
  collect(block);
}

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
    if (++turns_ % turns_per_demotion == 0) send_back(thread);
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

Thread* RunQueue::next_if_fresh(word clock) {
  const bool is_fresh = current_ != nullptr && clock < slice_end_ && !current_->ready.empty() &&
                        current_->ready.front()->stack_top == nullptr;
  return is_fresh ? &next(clock) : nullptr;
}

std::int64_t RunQueue::quantum() {
  if (plan_.seed == 0) return plain_turn_steps;
  const bool is_short = delays_of(plan_) == Delays::at_every_access && plan_.seed % 2 == 1 &&
                        turns_ < plan_.delays / delays_per_short_turn;
  return is_short ? shortest_turn_steps + static_cast<std::int64_t>(random_.below(short_turn_lengths))
                  : seeded_turn_steps;
}

std::optional<word> RunQueue::delay_at(Thread& thread, word access, const void* pc) {
  if (delays_of(plan_) == Delays::at_every_access) {
    ++delays_;
    if (thread.priority < first_priorities) draw_priority(thread);
    return 0;
  }
  // The seed picks one place in four, and gives it a chance of 1, 1/4, 1/16 or 1/64. A place is known by its offset in
  // its page, since the rest of a code address changes from run to run.
  const word luck = layout::mix(layout::mix(1, plan_.seed), reinterpret_cast<word>(pc) % page_bytes);
  const bool is_chosen = delays_of(plan_) == Delays::at_change_points
                             ? change_points_.contains(access)
                             : luck % 4 == 0 && random_.below(word{1} << (luck / 4 % 4 * 2)) == 0;
  if (!is_chosen) return std::nullopt;
  ++delays_;
  send_back(thread);
  return random_.below(2) == 0 ? 0 : shortest_delay_ns << random_.below(delay_lengths);
}

}  // namespace warpdog::cpu
