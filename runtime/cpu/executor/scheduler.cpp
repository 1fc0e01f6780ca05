#include "scheduler.hpp"

#include <algorithm>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace warpdog::cpu {
namespace {

constexpr std::int64_t quantum = 2000;
constexpr std::uint64_t switch_ns = 20;
// How much logical time passes before the executor looks for new work from the host.
constexpr std::uint64_t stretch_ns = 100'000;

}  // namespace

constinit thread_local std::int64_t steps_left = 0;

Scheduler& Scheduler::instance() {
  // Never destroyed: that would unwind suspended threads, and kernels may run until the process ends.
  static auto* const only = new Scheduler;
  return *only;
}

Scheduler::Call::Call() : thread(*scheduler.running_) {
  const std::int64_t left = std::exchange(steps_left, 0);
  scheduler.clock_ += static_cast<std::uint64_t>(scheduler.allowance_ - left);
  scheduler.allowance_ = left;
}

Scheduler::Call::~Call() { steps_left = scheduler.allowance_; }

void Scheduler::add(Grid& grid) {
  pending_.push_back(&grid);
  admit();
}

// Blocks start in index order, each on the emptiest SM that has room.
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
}

void Scheduler::start(Grid& grid, unsigned sm) {
  sms_[sm] = sms_[sm] + grid.load();
  Block& block = resident_.emplace_back(grid, grid.started++, sm);
  for (Thread& thread : block.threads)
    thread.fiber = {std::allocator_arg, Stacks::Allocator{&stacks_}, [this, &thread](boost::context::fiber&& caller) {
                      thread.fiber = std::move(caller);
                      steps_left = allowance_;
                      thread.block->grid.body();
                      clock_ += static_cast<std::uint64_t>(allowance_ - std::exchange(steps_left, 0));
                      thread.block->exit(thread);
                      return std::move(thread.fiber);
                    }};
  line_up(block);
}

void Scheduler::line_up(Block& block) {
  if (!std::exchange(block.queued, true)) line_.push_back(&block);
}

void Scheduler::wake_sleepers() {
  for (; !sleepers_.empty() && sleepers_.top().until <= clock_; sleepers_.pop()) {
    Thread* thread = sleepers_.top().thread;
    thread->block->ready.push_back(thread);
    line_up(*thread->block);
  }
}

void Scheduler::run_for_a_while() {
  const std::uint64_t until = clock_ + stretch_ns;
  for (wake_sleepers(); !line_.empty() && clock_ < until && fault_ == cudaSuccess; wake_sleepers()) {
    Block& block = *line_.front();
    line_.pop_front();
    run_slice(block);
    block.queued = false;
    if (block.finished())
      retire(block);
    else if (!block.ready.empty())
      line_up(block);
  }
}

void Scheduler::run_slice(Block& block) {
  if (in_place_ != &block) {
    if (in_place_ != nullptr) in_place_->shared.save();
    block.shared.restore();
    in_place_ = &block;
  }
  blockIdx = block.coordinates;
  blockDim = block.grid.threads;
  gridDim = block.grid.blocks;
  for (std::size_t turns = block.threads.size(); turns != 0 && !block.ready.empty() && fault_ == cudaSuccess; --turns) {
    running_ = block.ready.front();
    block.ready.pop_front();
    threadIdx = running_->coordinates;
    clock_ += switch_ns;
    allowance_ = quantum;
    boost::context::fiber suspended = std::move(running_->fiber).resume();
    running_->fiber = std::move(suspended);
  }
  running_ = nullptr;
}

void Scheduler::retire(Block& block) {
  sms_[block.sm] = sms_[block.sm] - block.grid.load();
  ++block.grid.exited;
  in_place_ = nullptr;
  resident_.erase(std::ranges::find(resident_, &block, [](const Block& other) { return &other; }));
  admit();
}

std::optional<std::uint64_t> Scheduler::skip_to_next_wake() {
  if (sleepers_.empty()) return std::nullopt;
  const std::uint64_t skipped = std::max(sleepers_.top().until, clock_) - clock_;
  clock_ += skipped;
  return skipped;
}

void Scheduler::suspend() {
  Thread& thread = *running_;
  boost::context::fiber caller = std::move(thread.fiber).resume();
  thread.fiber = std::move(caller);
}

void Scheduler::yield() {
  running_->block->ready.push_back(running_);
  suspend();
}

void Scheduler::sleep(std::uint64_t ns) {
  sleepers_.push({clock_ + ns, sleeps_++, running_});
  suspend();
}

void Scheduler::trap(cudaError_t error) {
  fault_ = error;
  for (;;) suspend();
}

}  // namespace warpdog::cpu
