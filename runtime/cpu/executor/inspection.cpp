#include "inspection.hpp"

#include <string_view>

namespace warpdog::cpu {
namespace {

word hash_bytes(const void* at, std::size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(at), size});
}

// Of a thread's reads, the one with the lowest rank stands for its wait: a lock before a flag, the first test of a loop
// before the others, and a flag that is not yet raised before one that is.
auto rank(const Access& access) { return std::tuple(!access.tries_to_take, access.pc, access.seen, access.at); }

}  // namespace

Inspection::Inspection(const std::list<Block>& resident, word budget, bool is_asked_for, word clock)
    : resident_(resident), budget_(budget), begun_(clock), is_asked_for_(is_asked_for) {
  for (const Block& block : resident) threads_ += block.live();
}

bool Inspection::is_news(word hash) {
  if (is_spoilt_ || !known_.insert(hash).second) return false;
  is_spoilt_ = known_.size() > budget_;
  memory_circles_ = false;
  ++epoch_;
  return true;
}

void Inspection::sample(const Thread& thread, const void* pc) {
  ThreadSamples& sampled = by_thread_[&thread];
  ++samples_;
  ++sampled.samples;
  if (sampled.lowest_pc == nullptr || pc < sampled.lowest_pc) {
    sampled.lowest_pc = pc;
    sampled.trace = take_trace();
  }
  if (is_news(layout::mix(hash_state(pc, thread.stack_top), reinterpret_cast<word>(&thread)))) ++sampled.states;
  sampled.stale = std::exchange(sampled.epoch, epoch_) == epoch_ ? sampled.stale + 1 : 1;
}

void Inspection::note_read(const Thread& thread, const Access& access) {
  std::optional<Poll>& poll = by_thread_[&thread].poll;
  if (!poll || rank(access) < rank(poll->access)) poll = {access, take_trace()};
  if (rank(access) != rank(poll->access)) return;
  ++poll->repeats;
  awaits_comparison_ = &*poll;
}

void Inspection::note_comparison(word a, word b) {
  if (awaits_comparison_ == nullptr) return;
  const word seen = awaits_comparison_->access.seen;
  if (a == seen || b == seen) std::exchange(awaits_comparison_, nullptr)->wanted = a == seen ? b : a;
}

void Inspection::note_write(const void* at, std::size_t size) { writes_.push_back({at, size, hash_bytes(at, size)}); }

void Inspection::settle(const Thread& thread) {
  awaits_comparison_ = nullptr;
  for (const Write& write : writes_) {
    const word after = hash_bytes(write.at, write.size);
    if (after == write.before) continue;
    const void* owner = thread.block->shared.holds(write.at) ? thread.block : nullptr;
    if (!is_news(layout::mix(layout::mix(after, reinterpret_cast<word>(write.at)), reinterpret_cast<word>(owner))))
      memory_circles_ = true;
  }
  writes_.clear();
}

void Inspection::forget(const Block& finished) {
  for (const Thread& thread : finished.threads) by_thread_.erase(&thread);
}

const ThreadSamples& Inspection::samples_of(const Thread& thread) const {
  static const ThreadSamples nothing;
  const auto found = by_thread_.find(&thread);
  return found != by_thread_.end() ? found->second : nothing;
}

// With more samples than states, a thread has gone round. Where memory changes, some rare timing may still end that,
// so it must have gone round many times.
bool Inspection::all_are_stale() const {
  constexpr word circling_samples = 4000, circling_factor = 8;
  for (const Block& block : resident_) {
    for (const Thread& thread : block.threads) {
      const ThreadSamples& sampled = samples_of(thread);
      const word stale = sampled.epoch == epoch_ ? sampled.stale : 0, twice_round = 2 * sampled.states + 2;
      if (!block.is_live(thread) || (stale <= 1 && Block::is_waiting(thread))) continue;
      if (stale <
          (memory_circles_ ? std::max(circling_factor * twice_round, circling_samples / threads_) : twice_round))
        return false;
    }
  }
  return true;
}

std::optional<Inspection::Motion> Inspection::outcome(word clock) {
  // An inspection that was asked for outlasts any sleep, so that it sees every thread run.
  constexpr word asked_ns = 3'000'000, asked_samples_per_thread = 16, samples_per_state = 32;
  if (is_spoilt_ && !is_asked_for_) return Motion::unknown;
  if (samples_ < next_check_) return std::nullopt;
  next_check_ = samples_ + threads_;
  if (!is_spoilt_ && all_are_stale()) return memory_circles_ ? Motion::circling : Motion::frozen;
  const bool has_seen_enough = is_asked_for_
                                   ? samples_ >= asked_samples_per_thread * threads_ && clock - begun_ >= asked_ns
                                   : samples_ >= samples_per_state * budget_;
  return has_seen_enough ? std::optional(Motion::unknown) : std::nullopt;
}

}  // namespace warpdog::cpu
