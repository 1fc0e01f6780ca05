#include "inspection.hpp"

#include <span>

namespace warpdog::cpu {
namespace {

using layout::mix;

// Two rounds, since a sum of hashes collides if similar inputs give related terms.
word hash_term(const void* of, word value) {
  const auto key = reinterpret_cast<word>(of);
  return mix(mix(mix(0, key), value), key);
}

// The terms of all aligned words that the bytes touch, so that writes of any size and alignment agree on them.
word hash_memory(const void* at, std::size_t size) {
  using any_word [[gnu::may_alias]] = word;
  const auto first = reinterpret_cast<word>(at);
  word sum = 0;
  for (word address = first - first % sizeof(word); address < first + size; address += sizeof(word)) {
    const auto* place = reinterpret_cast<const any_word*>(address);
    sum += hash_term(place, *place);
  }
  return sum;
}

}  // namespace

Inspection::Inspection(const std::list<Block>& resident, word budget, bool is_asked_for, word clock)
    : resident_(resident), budget_(budget), is_asked_for_(is_asked_for), clock_(clock), began_(clock) {
  for (const Block& block : resident) threads_ += block.live();
}

Inspection::ThreadRecord& Inspection::record_of(const Thread& thread) { return records_[&thread]; }

Activity& Inspection::activity_of(const Thread& thread) {
  ThreadRecord& record = record_of(thread);
  if (std::exchange(record.epoch, epoch_) != epoch_) record.activity = {};
  return record.activity;
}

bool Inspection::is_news(word hash) {
  if (has_given_up_ || !known_.insert(hash).second) return false;
  memory_circles_ = false;
  ++epoch_;
  if (known_.size() > budget_) give_up();
  return true;
}

void Inspection::give_up() {
  settle_write();
  if (std::exchange(has_given_up_, true)) return;
  ++epoch_;
  samples_ = next_check_ = 0;
  began_ = clock_;
}

void Inspection::sample(const Thread& thread, const void* pc) {
  settle_write();
  if (!has_given_up_) {
    ThreadRecord& record = record_of(thread);
    record.own_state = hash_state(pc, thread.stack_top);
    const word state = hash_term(&thread, mix(mix(record.own_state, record.joint_state), record.count));
    if (is_news(state)) ++record.states;
    Memory& shared = shared_[thread.block];
    sample_memory(record, record.shared, shared, state);
    sample_memory(record, record.global, global_, mix(state, shared.contents));
  }
  ++samples_;
  activity_of(thread).note_sample(pc);
}

void Inspection::sample_memory(ThreadRecord& record, Writing& writing, Memory& memory, word writer_state) {
  if (!std::exchange(writing.has_changed_it, false)) return;
  memory.writers += writer_state - std::exchange(writing.state, writer_state);
  if (is_news(hash_term(&memory, mix(memory.contents, memory.writers))))
    ++record.states;
  else
    memory_circles_ = true;
}

void Inspection::note_write(const Thread& thread, const void* at, std::size_t size) {
  settle_write();
  unsettled_ = {&thread, at, size, hash_memory(at, size)};
}

void Inspection::settle_write() {
  if (!unsettled_) return;
  const Write write = *unsettled_;
  unsettled_.reset();
  const word change = hash_memory(write.at, write.size) - write.before;
  if (change == 0) return;
  has_seen_memory_change_ = true;
  const bool is_shared = write.by->block->shared.holds(write.at);
  (is_shared ? shared_[write.by->block] : global_).contents += change;
  ThreadRecord& record = record_of(*write.by);
  (is_shared ? record.shared : record.global).has_changed_it = true;
}

void Inspection::note_block_meeting(const Thread& last) {
  word joint = 0;
  for (const Thread& thread : last.block->threads) {
    ThreadRecord& record = record_of(thread);
    record.at_meeting = hash_term(&thread, mix(record.own_state, last.votes.yes));
    joint += record.at_meeting;
  }
  for (const Thread& thread : last.block->threads) record_of(thread).joint_state = joint;
}

// The joint state has the lanes outside the mask too, since they may meet with these in turn.
void Inspection::note_warp_meeting(const Thread& last) {
  const std::span rest = std::span(last.block->threads).subspan(last.index - last.index % layout::warp_size);
  const std::span warp = rest.first(std::min<std::size_t>(rest.size(), layout::warp_size));
  const auto takes_part = [&](const Thread& lane) {
    return (last.warp_result->lanes >> lane.index % layout::warp_size & 1) != 0;
  };
  word result = 0, joint = 0;
  for (const word value : last.warp_result->of) result = mix(result, value);
  for (const Thread& lane : warp) {
    ThreadRecord& record = record_of(lane);
    if (takes_part(lane)) record.at_meeting = hash_term(&lane, mix(record.own_state, result));
    joint += record.at_meeting;
  }
  for (const Thread& lane : warp)
    if (takes_part(lane)) record_of(lane).joint_state = joint;
}

void Inspection::forget(const Block& finished) {
  for (const Thread& thread : finished.threads) records_.erase(&thread);
  shared_.erase(&finished);
}

// Whether each thread that can run has been twice round its cycle since the last news; far more if memory changes.
bool Inspection::all_go_round() {
  constexpr word circling_samples = 4000, circling_factor = 8;
  for (const Block& block : resident_) {
    for (const Thread& thread : block.threads) {
      if (!block.is_live(thread)) continue;
      const word samples = activity_of(thread).samples(), twice_round = 2 * record_of(thread).states + 2;
      if (samples <= 1 && thread.held != Held::no) continue;
      if (samples <
          (memory_circles_ ? std::max(circling_factor * twice_round, circling_samples / threads_) : twice_round))
        return false;
    }
  }
  return true;
}

std::optional<Inspection::Motion> Inspection::outcome(word clock) {
  // An inspection that was asked for outlasts any sleep, so that it sees every thread run.
  constexpr word asked_ns = 3'000'000, asked_samples_per_thread = 16, samples_per_state = 32;
  clock_ = clock;
  if (has_given_up_ && !is_asked_for_) return Motion::unknown;
  if (samples_ < next_check_) return std::nullopt;
  next_check_ = samples_ + threads_;
  if (!has_given_up_ && all_go_round()) return memory_circles_ ? Motion::circling : Motion::frozen;
  const bool has_seen_enough = is_asked_for_
                                   ? samples_ >= asked_samples_per_thread * threads_ && clock - began_ >= asked_ns
                                   : samples_ >= samples_per_state * budget_;
  if (!has_seen_enough) return std::nullopt;
  if (has_given_up_ || !is_asked_for_) return Motion::unknown;
  // News has kept clearing the activities, so they are gathered over another such time.
  give_up();
  return std::nullopt;
}

}  // namespace warpdog::cpu
