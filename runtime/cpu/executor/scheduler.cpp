#include "scheduler.hpp"

#include <algorithm>
#include <span>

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
constinit bool watches_closely = false;

Scheduler::Scheduler() {
  only = this;
  watches_closely = machine().schedule.seed != 0;
}

void Scheduler::add(Grid& grid) {
  grid.begun = clock_;
  grid.order = {grid.block_count() / grid.cluster_size(), machine().schedule.starts, grid.id};
  pending_.push_back(&grid);
  admit();
}

void Scheduler::note_copy(const void* to, std::size_t size, bool is_to_the_host) {
  writers_.note_host(to, size, clock_);
  if (!is_to_the_host) note_milestone();
}

// A cluster that is larger than the whole device starts when that is empty, since a GPU with clusters has room for one.
bool Scheduler::has_room_for(const Grid& grid, word blocks) const {
  const std::span sms = std::span(sms_).subspan(std::size_t{grid.device} * machine().sms, machine().sms);
  word room = 0;
  for (const Load used : sms)
    for (Load with = used + grid.load(); with.fits(); with = with + grid.load())
      if (++room == blocks) return true;
  return std::ranges::all_of(sms, [](Load used) { return used.blocks == 0; });
}

// The blocks of a cluster start together, and so do all those of a cooperative launch.
void Scheduler::admit() {
  for (Grid* grid : pending_) {
    if (grid->is_cooperative && !has_room_for(*grid, grid->block_count())) continue;
    while (grid->started < grid->block_count() && (grid->is_cooperative || has_room_for(*grid, grid->cluster_size())))
      start_cluster(*grid);
  }
  pending_.remove_if([](const Grid* grid) { return grid->started == grid->block_count(); });
  note_milestone();
}

// Each block starts on the emptiest SM that has room.
void Scheduler::start_cluster(Grid& grid) {
  const auto first = sms_.begin() + std::ptrdiff_t{grid.device} * machine().sms;
  const auto cluster = std::make_shared<Cluster>(grid);
  const word index = grid.order.next();
  for (unsigned rank = 0; rank < grid.cluster_size(); ++rank) {
    const auto sm = std::ranges::min_element(first, first + machine().sms, {}, [&](Load used) {
      return std::pair(!(used + grid.load()).fits(), used.threads);
    });
    *sm = *sm + grid.load();
    ++grid.started;
    Block& block = resident_.emplace_back(grid, grid.block_of(index, rank), static_cast<unsigned>(sm - sms_.begin()),
                                          cluster, rank);
    resident_threads_ += block.threads.size();
    run_queue_.enrol(block);
  }
}

// A worker is a fiber that is one thread after another. A thread gets one only when it first runs, so threads that
// never wait all use the same stack, and need no switch between them.
boost::context::fiber Scheduler::take_worker() {
  if (!idle_workers_.empty()) {
    boost::context::fiber worker = std::move(idle_workers_.back());
    idle_workers_.pop_back();
    return worker;
  }
  return {std::allocator_arg, Stacks::Allocator{&stacks_},
          [this](boost::context::fiber&& scheduler) -> boost::context::fiber {
            for (;;) {
              Thread& thread = *running_;
              thread.fiber.swap(scheduler);
              live(thread);
              thread.fiber.swap(scheduler);
              if (Thread* next = inspection_ ? nullptr : run_queue_.next_if_fresh(clock_))
                begin_turn(*next);
              else
                scheduler = std::move(scheduler).resume();
            }
          }};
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
  if (thread.block->cluster->exit(thread)) collect(*thread.block->cluster);
}

void Scheduler::collect(const Cluster& cluster) {
  for (Block* block : cluster.blocks())
    if (block != nullptr) run_queue_.collect(*block);
}

void Scheduler::note_milestone() {
  history_.progress = history_.milestone = clock_;
  next_inspection_ = clock_ + inspection_interval();
  if (inspection_) inspection_->give_up();
  if (outcome_) outcome_ = Motion::unknown;
}

// Copies come first, since a thread that waits for its own wakes at the very time at which they land.
void Scheduler::wake_sleepers() {
  copies_.land_until(clock_);
  for (; !sleepers_.empty() && sleepers_.begin()->first <= clock_; sleepers_.erase(sleepers_.begin())) {
    Thread& thread = *sleepers_.begin()->second;
    for (auto& [mbarrier, there] : thread.block->mbarrier_sleepers) there.erase(thread.index);
    thread.block->ready.push_back(&thread);
    run_queue_.collect(*thread.block);
  }
}

void Scheduler::wake_sleepers_at(Block& block, const void* mbarrier) {
  const auto there = block.mbarrier_sleepers.extract(mbarrier);
  if (!there) return;
  for (const auto& [index, sleeper] : there.mapped()) {
    sleepers_.erase(sleeper);
    block.ready.push_back(&block.threads[index]);
  }
  run_queue_.collect(block);
}

std::byte* Scheduler::bytes_of(Target target) const {
  return target.block == nullptr || target.block == in_place_ ? target.at : target.block->shared.saved(target.at);
}

void Scheduler::run_for_a_while() {
  if (diverged_ != nullptr) return;
  const word until = clock_ + stretch_ns;
  has_ended_a_grid_ = false;
  for (wake_sleepers(); has_ready() && clock_ < until && fault_ == cudaSuccess && !has_ended_a_grid_ && !outcome_;
       wake_sleepers()) {
    if (clock_ >= next_inspection_ && !inspection_ && clock_ >= delayed_until_) inspect(false);
    Thread& thread = run_queue_.next(clock_);
    run(thread);
    after_turn(*thread.block);
    if (inspection_) outcome_ = inspection_->outcome(clock_);
  }
  if (has_ready() || has_sleepers() || diverged_ != nullptr || fault_ != cudaSuccess ||
      (resident_.empty() && !inspection_))
    return;
  // Whoever is left waits at a barrier.
  if (!inspection_) inspect(false);
  outcome_ = resident_.empty() ? Motion::unknown : Motion::frozen;
}

void Scheduler::after_turn(Block& block) {
  if (block.live() == 0) return retire(block);
  if (!block.divergence().empty()) {
    if (excused_.contains(block.divergence()))
      block.let_through();
    else
      diverged_ = &block;
  }
  run_queue_.collect(block);
}

void Scheduler::let_through() {
  excused_.insert(diverged_->divergence());
  after_turn(*std::exchange(diverged_, nullptr));
}

void Scheduler::begin_turn(Thread& thread) {
  running_ = &thread;
  threadIdx = thread.coordinates;
  writers_.set_writer(thread);
  clock_ += switch_ns;
  allowance_ = inspection_ ? std::min<std::int64_t>(run_queue_.quantum(), inspected_turn_steps) : run_queue_.quantum();
}

// Others of its block may get their first turns too.
void Scheduler::run(Thread& thread) {
  Block& block = *thread.block;
  if (in_place_ != &block) {
    if (in_place_ != nullptr) in_place_->shared.save();
    block.shared.restore();
    in_place_ = &block;
    blockIdx = block.coordinates;
    blockDim = block.grid.threads;
    gridDim = block.grid.blocks;
  }
  begin_turn(thread);
  is_on_a_turn_ = true;
  boost::context::fiber worker = (thread.fiber ? std::move(thread.fiber) : take_worker()).resume();
  is_on_a_turn_ = false;
  if (block.is_live(*running_))
    running_->fiber.swap(worker);
  else
    idle_workers_.push_back(std::move(worker));
}

void Scheduler::put_block_away() {
  if (Block* block = std::exchange(in_place_, nullptr)) block->shared.save();
  threadIdx = blockIdx = {};
  blockDim = gridDim = {};
}

void Scheduler::retire(Block& block) {
  copies_.land_all_of(block);
  if (block.grid.cluster_size() > 1) block.shared.save();
  block.cluster->leave(block.rank);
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
  if (!has_sleepers()) return std::nullopt;
  constexpr word never = ~word{0};
  const word next =
      std::min(sleepers_.empty() ? never : sleepers_.begin()->first, copies_.empty() ? never : copies_.next_time());
  const word skipped = std::max(next, clock_) - clock_;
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
  // A copy that is on its way is part of no state.
  if (!copies_.empty()) inspection_->give_up();
  outcome_.reset();
  is_inspecting = watches_closely = true;
}

void Scheduler::end_inspection() {
  inspection_.reset();
  outcome_.reset();
  is_inspecting = false;
  watches_closely = machine().schedule.seed != 0;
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
    sleepers_.emplace_hint(sleepers_.end(), clock_ + ns, running_);
  suspend();
}

}  // namespace warpdog::cpu
