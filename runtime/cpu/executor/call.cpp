// What happens when a thread leaves kernel code for the scheduler.
#include "faults.hpp"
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

word Scheduler::Call::place() const {
  return layout::mix(reinterpret_cast<word>(pc),
                     reinterpret_cast<word>(thread.stack_top) - reinterpret_cast<word>(this));
}

// The order of arrivals matters wherever a barrier can end a phase without all threads. An inspection must see a thread
// just once on its way into a wait.
void Scheduler::Call::before_arrival() const {
  if (!scheduler.inspection_) before_access();
  sample();
}

void Scheduler::Call::meet_block(const barrier_arrival& arrival) const {
  Block& block = *thread.block;
  if (arrival.threads == 0) {
    sample();
  } else {
    before_arrival();
    block.arrivals.note({arrival.number}, {block.index}, thread.index, place());
  }
  block.arrive(thread, arrival);
  if (Inspection* inspection = scheduler.inspection()) {
    if (arrival.threads == 0) inspection->activity_of(thread).has_met_its_block = true;
    if (!arrival.waits) inspection->note_count(thread, block.arrived_at(arrival.number));
    if (block.arrived_at(arrival.number) == 0 && thread.held == Held::no) inspection->note_block_meeting(thread);
  }
  if (thread.held != Held::no) scheduler.suspend();
}

void Scheduler::Call::meet_warp(unsigned mask, word value) const {
  sample();
  thread.block->arrive_in_warp(thread, mask, value);
  if (thread.held != Held::no)
    scheduler.suspend();
  else if (scheduler.inspection_)
    scheduler.inspection_->note_warp_meeting(thread);
}

void Scheduler::Call::meet_grid() const {
  before_arrival();
  Grid& grid = thread.block->grid;
  if (grid.at_barrier.size() + 1 < grid.block_count()) {
    grid.at_barrier.push_back(&thread);
    thread.held = Held::at_grid_barrier;
    return scheduler.suspend();
  }
  for (Thread* waiter : std::exchange(grid.at_barrier, {})) {
    waiter->held = Held::no;
    waiter->block->ready.push_back(waiter);
    scheduler.run_queue_.collect(*waiter->block);
  }
}

void Scheduler::Call::arrive_in_cluster() const {
  before_arrival();
  if (thread.block->cluster->arrive(thread)) scheduler.collect(*thread.block->cluster);
}

void Scheduler::Call::wait_for_cluster() const {
  sample();
  if (thread.cluster_step != ClusterStep::may_pass) {
    thread.held = Held::at_cluster_barrier;
    scheduler.suspend();
  }
  thread.cluster_step = ClusterStep::to_arrive;
}

unsigned Scheduler::Call::converge() const {
  thread.converges_at = place() | 1;
  preempt();
  if (thread.converges_at != 0) thread.block->converge(thread);
  return thread.warp_mask;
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

void Scheduler::Call::sleep_until(word time) const {
  if (time > scheduler.clock_) sleep(time - scheduler.clock_);
  scheduler.copies_.land_until(scheduler.clock_);
}

void Scheduler::Call::sleep_at(const void* mbarrier) const {
  // So long that threads which keep trying take a small part of the logical time, however many they are.
  const word ns = spin_ns + 10 * access_ns * scheduler.resident_threads_;
  scheduler.history_.poll = scheduler.clock_;
  thread.block->mbarrier_sleepers[mbarrier][thread.index] =
      scheduler.sleepers_.emplace_hint(scheduler.sleepers_.end(), scheduler.clock_ + ns, &thread);
  scheduler.run_queue_.send_back(thread);
  scheduler.suspend();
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

void Scheduler::Call::fail(cudaError_t error, std::string_view deed) const {
  report_fault(thread, take_trace(), deed);
  trap(error);
}

Target Scheduler::Call::target_of(const void* pointer, std::size_t size) const {
  const Cluster& cluster = *thread.block->cluster;
  const auto shared = cluster.place_of(pointer, thread.block->rank);
  const Target elsewhere{nullptr, static_cast<std::byte*>(const_cast<void*>(pointer))};
  if (!shared) return elsewhere;
  Block* block = cluster.blocks()[shared->rank];
  if (block == nullptr)
    fail(cudaErrorLaunchFailure, "uses the shared memory of rank " + std::to_string(shared->rank) +
                                     " of its cluster, which has ended; let the cluster meet before its blocks return");
  const SharedMemory::Variable variable = block->shared.variable_around(shared->at).value();
  const auto room = static_cast<std::size_t>(variable.at + variable.size - shared->at);
  // A static variable that is not shared may start where a shared one ends.
  if (room == 0 && block == thread.block) return elsewhere;
  if (size > room)
    fail(cudaErrorIllegalAddress,
         "reaches " + std::to_string(size - room) + " bytes beyond the end of a __shared__ variable");
  return {block, shared->at};
}

void Scheduler::Call::defer(word when, const Copies::Blocks& blocks, std::function<void()> land) const {
  if (scheduler.inspection_) scheduler.inspection_->give_up();
  scheduler.history_.progress = scheduler.clock_;
  scheduler.copies_.add(when, {blocks, std::move(land)});
  scheduler.copies_.land_until(scheduler.clock_);
}

bool Scheduler::Call::is_held_up() const {
  const std::optional<word> ns = scheduler.run_queue_.delay_at(thread, scheduler.history_.accesses, pc);
  if (!ns) return false;
  scheduler.delayed_until_ = std::max(scheduler.delayed_until_, scheduler.clock_ + *ns);
  scheduler.give_way(*ns);
  return true;
}

void Scheduler::Call::before_access() const {
  if (scheduler.inspection_) {
    // Turns are skipped at random, so that every interleaving has its chance to end a loop.
    for (preempt(); scheduler.coin_.below(2) == 0; scheduler.give_way(0)) scheduler.run_queue_.send_back(thread);
  } else if (std::exchange(thread.is_spinning, false)) {
    sleep(spin_ns);
  } else {
    ++scheduler.history_.accesses;
    if (!(scheduler.run_queue_.may_delay() && is_held_up()) && scheduler.allowance_ <= access_ns) preempt();
  }
  // At least one step must be left, since the hooks take none to mean that host code is running.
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
  scheduler.writers_.note_special(at, pc, scheduler.clock_);
  if (scheduler.inspection_) scheduler.inspection_->note_write(thread, at, size);
}

void Scheduler::Call::note_range_write(const void* at, std::size_t size, bool is_by_a_library) const {
  constexpr std::size_t word_bytes = sizeof(unsigned);
  const std::size_t steps = size / word_bytes;
  scheduler.clock_ += steps;
  scheduler.allowance_ =
      std::max(scheduler.allowance_ - static_cast<std::int64_t>(steps), is_by_a_library ? 1 : steps_to_finish_a_write);
  if (scheduler.is_on_own_stack(at)) return;
  scheduler.history_.progress = scheduler.clock_;
  // Any of the words may be a flag or a lock, whose last writer this now is.
  for (std::size_t offset = 0; offset < size; offset += word_bytes)
    scheduler.writers_.note_ordinary(static_cast<const char*>(at) + offset, pc, scheduler.clock_);
  if (scheduler.inspection_) scheduler.inspection_->note_write(thread, at, size);
}

[[gnu::noinline]] void Scheduler::inspect_write(const void* at, std::size_t size, const void* pc) {
  const Call call(pc);
  inspection_->note_write(call.thread, at, size);
  allowance_ = std::max(allowance_, steps_to_finish_a_write);
}

}  // namespace warpdog::cpu
