// Runs the threads of resident blocks as fibers of one host thread, on a logical clock. A block keeps its place on an
// SM until its last thread returns, and that is all it takes for a GPU's hangs to happen here.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <queue>

#include "block.hpp"
#include "stacks.hpp"

namespace warpdog::cpu {

// Steps that the running thread may take before it is pre-empted; a step is a nanosecond. Zero outside kernel code,
// which includes the executor's own code on a thread's stack: it may call inline functions that have hooks in them.
extern constinit thread_local std::int64_t steps_left;

class Scheduler {
 public:
  static Scheduler& instance();

  // For the executor's loop.
  void add(Grid& grid);
  void run_for_a_while();
  // When no thread is ready: the logical time until one wakes, which is skipped. Nothing if none will.
  [[nodiscard]] bool has_ready() const { return !line_.empty(); }
  std::optional<std::uint64_t> skip_to_next_wake();
  // Not cudaSuccess once a thread has trapped. No thread runs after that.
  [[nodiscard]] cudaError_t fault() const { return fault_; }

  // For the running thread.
  [[nodiscard]] Thread* running() const { return running_; }
  [[nodiscard]] std::uint64_t clock() const { return clock_; }
  void suspend();
  void yield();
  void sleep(std::uint64_t ns);
  [[noreturn]] void trap(cudaError_t error);

  // Leaves kernel code for a scope, and charges the steps taken so far to the clock.
  class Call {
   public:
    Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    Scheduler& scheduler = instance();
    Thread& thread;
  };

 private:
  struct Sleeper {
    std::uint64_t until, order;
    Thread* thread;

    bool operator<(const Sleeper& other) const { return std::tie(other.until, other.order) < std::tie(until, order); }
  };

  void admit();
  void start(Grid& grid, unsigned sm);
  void run_slice(Block& block);
  void retire(Block& block);
  void wake_sleepers();
  void line_up(Block& block);

  std::vector<Load> sms_ = std::vector<Load>(std::size_t{machine().devices} * machine().sms);
  std::list<Grid*> pending_;
  std::list<Block> resident_;
  std::deque<Block*> line_;
  std::priority_queue<Sleeper> sleepers_;
  std::uint64_t sleeps_ = 0;
  Block* in_place_ = nullptr;  // whose shared memory is in the variables
  Thread* running_ = nullptr;
  std::uint64_t clock_ = 1;
  std::int64_t allowance_ = 0;  // steps_left when the clock was last charged
  cudaError_t fault_ = cudaSuccess;
  Stacks stacks_;
};

}  // namespace warpdog::cpu
