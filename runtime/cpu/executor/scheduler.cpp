#include "scheduler.hpp"

#include <algorithm>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace warpdog::cpu {
namespace {

// The logical time of a switch from one thread to the next.
constexpr word switch_ns = 20;
// Turns are short during an inspection, since a loop with no volatile or atomic access is sampled only as they end.
constexpr std::int64_t inspected_turn_steps = 500;
// How much logical time passes before the executor looks for new work from the host.
constexpr word stretch_ns = 100'000;

}  // namespace

constinit thread_local std::int64_t steps_left = 0;

void Scheduler::add(Grid& grid) {
  grid.begun = clock_;
  grid.order = {grid.block_count(), machine().schedule.starts, grid.id};
  pending_.push_back(&grid);
  admit();
}

void Scheduler::note_copy(const void* to, std::size_t size, bool is_to_the_host) {
  writers_.note_host(to, size, clock_);
  if (!is_to_the_host) note_milestone();
}

// Each block starts on the emptiest SM that has room.
void Scheduler::admit() {
  for (Grid* grid : pending_) {
    const auto first = sms_.begin() + std::ptrdiff_t{grid->device} * machine().sms;
    while (grid->started < grid->block_count()) {
      const auto best = std::ranges::min_element(first, first + machine().sms, {}, [&](Load used) {
        return std::pair(!(used + grid->load()).fits(), used.threads);
      });
      if (!(*best + grid->load()).fits()) break;
      start(*grid, static_cast<unsigned>(best - sms_.begin()));
    }
  }
  pending_.remove_if([](const Grid* grid) { return grid->started == grid->block_count(); });
  note_milestone();
}

void Scheduler::start(Grid& grid, unsigned sm) {
  sms_[sm] = sms_[sm] + grid.load();
  ++grid.started;
  Block& block = resident_.emplace_back(grid, grid.order.next(), sm);
  resident_threads_ += block.threads.size();
  for (Thread& thread : block.threads) {
    run_queue_.enrol(thread);
    thread.fiber = {std::allocator_arg, Stacks::Allocator{&stacks_}, [this, &thread](boost::context::fiber&& caller) {
                      thread.fiber = std::move(caller);
                      live(thread);
                      return std::move(thread.fiber);
                    }};
  }
  run_queue_.collect(block);
}

// Not inlined, so that every frame of the kernel lies below its own.
[[gnu::noinline]] void Scheduler::live(Thread& thread) {
  thread.stack_top = __builtin_frame_address(0);
  steps_left = allowance_;
  thread.block->grid.body();
  clock_ += static_cast<word>(allowance_ - steps_left);
  steps_left = 0;
  if (inspection_) inspection_->give_up();
  tickets_.note_exit(thread);
  thread.block->exit(thread);
}

void Scheduler::note_milestone() {
  history_.progress = history_.milestone = clock_;
  next_inspection_ = clock_ + inspection_interval();
  if (inspection_) inspection_->give_up();
  if (outcome_) outcome_ = Motion::unknown;
}

void Scheduler::wake_sleepers() {
  for (; !sleepers_.empty() && sleepers_.top().until <= clock_; sleepers_.pop()) {
    Thread* thread = sleepers_.top().thread;
    thread->block->ready.push_back(thread);
    run_queue_.collect(*thread->block);
  }
}

void Scheduler::run_for_a_while() {
  const word until = clock_ + stretch_ns;
  has_ended_a_grid_ = false;
  for (wake_sleepers(); has_ready() && clock_ < until && fault_ == cudaSuccess && !has_ended_a_grid_ && !outcome_;
       wake_sleepers()) {
    if (clock_ >= next_inspection_ && !inspection_ && clock_ >= delayed_until_) inspect(false);
    Thread& thread = run_queue_.next(clock_);
    run(thread);
    if (thread.block->live() == 0)
      retire(*thread.block);
    else
      run_queue_.collect(*thread.block);
    if (inspection_) outcome_ = inspection_->outcome(clock_);
  }
  if (has_ready() || !sleepers_.empty() || fault_ != cudaSuccess || (resident_.empty() && !inspection_)) return;
  // Whoever is left waits at a barrier.
  if (!inspection_) inspect(false);
  outcome_ = resident_.empty() ? Motion::unknown : Motion::frozen;
}

void Scheduler::run(Thread& thread) {
  if (Block& block = *thread.block; in_place_ != &block) {
    if (in_place_ != nullptr) in_place_->shared.save();
    block.shared.restore();
    in_place_ = &block;
    blockIdx = block.coordinates;
    blockDim = block.grid.threads;
    gridDim = block.grid.blocks;
  }
  running_ = &thread;
  threadIdx = thread.coordinates;
  clock_ += switch_ns;
  allowance_ = inspection_ ? std::min<std::int64_t>(run_queue_.quantum(), inspected_turn_steps) : run_queue_.quantum();
  boost::context::fiber suspended = std::move(thread.fiber).resume();
  thread.fiber = std::move(suspended);
}

void Scheduler::put_block_away() {
  if (Block* block = std::exchange(in_place_, nullptr)) block->shared.save();
  threadIdx = blockIdx = {};
  blockDim = gridDim = {};
}

void Scheduler::retire(Block& block) {
  sms_[block.sm] = sms_[block.sm] - block.grid.load();
  resident_threads_ -= block.threads.size();
  has_ended_a_grid_ = ++block.grid.exited == block.grid.block_count();
  in_place_ = nullptr;
  run_queue_.forget(block);
  if (inspection_) inspection_->forget(block);
  resident_.erase(std::ranges::find(resident_, &block, [](const Block& other) { return &other; }));
  admit();
}

std::optional<word> Scheduler::skip_to_next_wake() {
  if (sleepers_.empty()) return std::nullopt;
  const word skipped = std::max(sleepers_.top().until, clock_) - clock_;
  clock_ += skipped;
  return skipped;
}

// The logical time from a milestone or an inspection to the next inspection. It doubles with each, so that they take a
// small part of a long run.
word Scheduler::inspection_interval() const {
  constexpr word base_ns = 5000, ns_per_thread = 1000, most_doublings = 14, longest_ns = 4'000'000'000;
  const word first = base_ns + ns_per_thread * resident_threads_;
  return std::min(first << std::min(inspections_, most_doublings), longest_ns);
}

void Scheduler::inspect(bool is_asked_for) {
  // A sample costs microseconds, so the budget of states follows the time that has been run without any.
  constexpr word run_ns_per_state = 50'000, least_states_per_thread = 8, spare_states = 256;
  const word affordable = inspection_interval() / run_ns_per_state;
  const word least = least_states_per_thread * resident_threads_ + spare_states;
  inspection_.emplace(resident_, std::max(affordable, least), is_asked_for, clock_);
  outcome_.reset();
  is_inspecting = true;
}

void Scheduler::end_inspection() {
  inspection_.reset();
  outcome_.reset();
  is_inspecting = false;
  ++inspections_;
  next_inspection_ = clock_ + inspection_interval();
}

Trace Scheduler::trace_of(Thread& thread) {
  Trace trace{};
  if (thread.stack_top == nullptr) return trace;
  wanted_trace_ = &trace;
  running_ = &thread;
  boost::context::fiber suspended = std::move(thread.fiber).resume();
  thread.fiber = std::move(suspended);
  return trace;
}

// Returns when the thread gets its next turn. If `trace_of` resumes it before that, it only takes its trace.
void Scheduler::suspend() {
  for (Thread& thread = *running_;; *std::exchange(wanted_trace_, nullptr) = take_trace()) {
    boost::context::fiber caller = std::move(thread.fiber).resume();
    thread.fiber = std::move(caller);
    if (wanted_trace_ == nullptr) return;
  }
}

void Scheduler::give_way(word ns) {
  if (ns == 0)
    running_->block->ready.push_back(running_);
  else
    sleepers_.push({clock_ + ns, sleeps_++, running_});
  suspend();
}

}  // namespace warpdog::cpu
