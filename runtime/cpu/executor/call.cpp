// What happens when a thread leaves kernel code for the scheduler.
#include "scheduler.hpp"

namespace warpdog::cpu {
namespace {

// The logical time of a volatile or atomic access. It is that of many steps, so that a thread that polls soon uses up
// its turn.
constexpr std::int64_t access_ns = 20;
// How long a thread sleeps after it has read the same value twice: about what a poll of global memory takes on a GPU.
constexpr word spin_ns = 500;
// In `*a = *b` the hook of the read comes between that of the write and the write itself. A thread that was pre-empted
// there would be sampled before memory had changed.
constexpr std::int64_t steps_to_finish_a_write = 2;

}  // namespace

Scheduler::Call::Call(const void* return_address) : thread(*scheduler.running_), pc(return_address) {
  scheduler.clock_ += static_cast<word>(scheduler.allowance_ - steps_left);
  scheduler.allowance_ = steps_left;
  steps_left = 0;
}

void Scheduler::Call::sample() const {
  if (scheduler.inspection_) scheduler.inspection_->sample(thread, pc);
}

void Scheduler::Call::meet_block(bool vote) const {
  sample();
  Inspection* inspection = scheduler.inspection();
  if (inspection != nullptr) inspection->activity_of(thread).has_met_its_block = true;
  if (thread.block->arrive(thread, vote))
    scheduler.suspend();
  else if (inspection != nullptr)
    inspection->note_block_meeting(thread);
}

void Scheduler::Call::meet_warp(unsigned mask, word value) const {
  sample();
  if (thread.block->arrive_in_warp(thread, mask, value))
    scheduler.suspend();
  else if (scheduler.inspection_)
    scheduler.inspection_->note_warp_meeting(thread);
}

void Scheduler::Call::preempt() const {
  sample();
  scheduler.run_queue_.send_back(thread);
  scheduler.give_way(0);
}

void Scheduler::Call::sleep(word ns) const {
  sample();
  scheduler.run_queue_.send_back(thread);
  scheduler.give_way(ns);
}

void Scheduler::Call::wait_watched(word ns) const {
  scheduler.history_.watched_wait = scheduler.clock_;
  if (Inspection* inspection = scheduler.inspection()) {
    inspection->give_up();
    inspection->activity_of(thread).is_in_watched_wait = true;
  }
  sleep(ns);
}

word Scheduler::Call::read_clock() const {
  if (scheduler.inspection_) scheduler.inspection_->give_up();
  return scheduler.clock_;
}

void Scheduler::Call::trap(cudaError_t error) const {
  scheduler.fault_ = error;
  for (;;) scheduler.suspend();
}

void Scheduler::Call::before_access() const {
  if (scheduler.inspection_) {
    // Turns are skipped at random, so that every interleaving has its chance to end a loop.
    for (preempt(); scheduler.coin_.below(2) == 0; scheduler.give_way(0)) scheduler.run_queue_.send_back(thread);
  } else if (std::exchange(thread.is_spinning, false)) {
    sleep(spin_ns);
  } else if (const auto ns = scheduler.run_queue_.delay_at(thread, ++scheduler.history_.accesses, pc)) {
    scheduler.delayed_until_ = std::max(scheduler.delayed_until_, scheduler.clock_ + *ns);
    scheduler.give_way(*ns);
  } else if (scheduler.allowance_ <= access_ns) {
    preempt();
  }
  // At least one step must be left, since the hooks take zero to mean that host code is running.
  scheduler.allowance_ = std::max<std::int64_t>(scheduler.allowance_ - access_ns, 1);
  scheduler.clock_ += access_ns;
}

void Scheduler::Call::note_read(const Access& access) const {
  const Access& last = thread.last_read;
  thread.is_spinning = last.at == access.at && last.seen == access.seen && last.pc == access.pc;
  thread.last_read = access;
  Tickets::note_read(thread, access, scheduler.clock_);
  scheduler.history_.poll = scheduler.clock_;
  if (scheduler.inspection_) scheduler.inspection_->activity_of(thread).note_read(access);
}

void Scheduler::Call::note_write(const void* at, std::size_t size) const {
  scheduler.history_.progress = scheduler.clock_;
  scheduler.writers_.note(thread, at, pc, scheduler.clock_, false);
  if (scheduler.inspection_) scheduler.inspection_->note_write(thread, at, size);
}

void Scheduler::Call::note_range_write(const void* at, std::size_t size) const {
  constexpr std::size_t word_bytes = sizeof(unsigned);
  const std::size_t steps = size / word_bytes;
  scheduler.clock_ += steps;
  scheduler.allowance_ = std::max(scheduler.allowance_ - static_cast<std::int64_t>(steps), steps_to_finish_a_write);
  if (scheduler.is_on_own_stack(at)) return;
  scheduler.history_.progress = scheduler.clock_;
  // Any of the words may be a flag or a lock, whose last writer this now is.
  for (std::size_t offset = 0; offset < size; offset += word_bytes)
    scheduler.writers_.note(thread, static_cast<const char*>(at) + offset, pc, scheduler.clock_, true);
  if (scheduler.inspection_) scheduler.inspection_->note_write(thread, at, size);
}

void Scheduler::note_ordinary_write(const void* at, std::size_t size, const void* pc) {
  if (is_on_own_stack(at)) return;
  history_.progress = clock_;
  writers_.note(*running_, at, pc, clock_, true);
  if (!is_inspecting) return;
  const Call call(pc);
  inspection_->note_write(call.thread, at, size);
  allowance_ = std::max(allowance_, steps_to_finish_a_write);
}

}  // namespace warpdog::cpu
