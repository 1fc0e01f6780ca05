// Runs the threads of resident blocks as fibers of one host thread, on a logical clock. A block keeps its place on an
// SM until its last thread returns, and that is all it takes for a GPU's hangs to happen here.
#pragma once

#include <list>
#include <optional>

#include "copies.hpp"
#include "inspection.hpp"
#include "run_queue.hpp"
#include "stacks.hpp"
#include "tickets.hpp"
#include "writers.hpp"

namespace warpdog::cpu {

// Kernel code reads these two in line, by the names that translate/inline_hooks.cpp has.
//
// Steps that the running thread may take before it is pre-empted; a step is a nanosecond. Zero or less outside kernel
// code, which includes the executor's own code on a thread's stack: it may call inline functions that have hooks in
// them.
extern constinit thread_local std::int64_t steps_left __asm__("warpdog_steps_left");
// Whether ordinary reads and comparisons call their hooks: under a seed, and during an inspection.
extern constinit bool watches_closely __asm__("warpdog_watches_closely");

inline bool is_in_kernel() { return steps_left > 0; }

// Bytes that an mbarrier operation or a copy acts on.
struct Target {
  Block* block = nullptr;  // whose shared memory they are in, if any's
  std::byte* at = nullptr;
};

class Scheduler {
 public:
  using Motion = Inspection::Motion;

  // Streams owns the one scheduler, so this is valid only after Streams::instance() has been called.
  static Scheduler& instance() { return *only; }
  Scheduler();

  // For the executor's loop.
  void add(Grid& grid);
  // A stream has written memory. A copy to the host is no progress: a host may watch a hung kernel that way for ever.
  void note_copy(const void* to, std::size_t size, bool is_to_the_host);
  // A kernel has changed memory without a hook.
  void note_progress() { history_.progress = clock_; }
  // Saves the shared memory of the block that ran last, and clears the built-in variables. Its next turn restores them.
  void put_block_away();
  // Returns early when a grid ends, a thread traps, a barrier diverges or an inspection has an outcome.
  void run_for_a_while();
  [[nodiscard]] bool has_ready() const { return diverged_ == nullptr && !run_queue_.empty(); }
  [[nodiscard]] bool has_sleepers() const { return diverged_ == nullptr && !(sleepers_.empty() && copies_.empty()); }
  // When no thread is ready: the logical time until one wakes or a copy lands, which is skipped. Nothing if none will.
  std::optional<word> skip_to_next_wake();
  // Not cudaSuccess once a thread has trapped. No thread runs after that.
  [[nodiscard]] cudaError_t fault() const { return fault_; }
  // The block whose threads have met at different __syncthreads(). No thread runs until they are let through, and from
  // then on the same lines pass in any block.
  [[nodiscard]] const Block* diverged() const { return diverged_; }
  void let_through();

  // Starts an inspection now. Those that start by themselves do so at moments that depend on the schedule alone.
  void inspect(bool is_asked_for);
  [[nodiscard]] Inspection* inspection() { return inspection_ ? &*inspection_ : nullptr; }
  // An inspection stays until it is ended.
  [[nodiscard]] std::optional<Motion> outcome() const { return outcome_; }
  void end_inspection();
  // Where a thread that is not running has stopped.
  Trace trace_of(Thread& thread);

  struct History {
    word progress = 0;                // when memory last changed, or a block started or ended
    word poll = 0, watched_wait = 0;  // when a thread last made a volatile or atomic read, and waited in a primitive
    word milestone = 0;               // when a block last started or ended, or a stream wrote device memory
    word accesses = 0;
  };
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] std::list<Block>& resident() { return resident_; }
  [[nodiscard]] Writers& writers() { return writers_; }
  [[nodiscard]] Tickets& tickets() { return tickets_; }
  [[nodiscard]] word clock() const { return clock_; }

  // Where these bytes are now.
  [[nodiscard]] std::byte* bytes_of(Target target) const;
  word copy_latency() { return copies_.next_latency(); }
  void wake_sleepers_at(Block& block, const void* mbarrier);

  // Leaves kernel code for a scope, and charges the steps taken so far to the clock. `pc` is where it will go on.
  class Call {
   public:
    explicit Call(const void* return_address = __builtin_return_address(0));
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { steps_left = scheduler.allowance_; }

    // These return when the other threads that it waits for have come too.
    void meet_block(const barrier_arrival& arrival) const;
    void meet_warp(unsigned mask, word value) const;
    void meet_grid() const;
    void arrive_in_cluster() const;
    void wait_for_cluster() const;
    // Gives the rest of its warp a turn to get here too, and returns the lanes that have.
    [[nodiscard]] unsigned converge() const;
    void preempt() const;
    void sleep(word ns) const;
    void sleep_until(word time) const;
    // Until the phase of this mbarrier of its block ends, but not for long.
    void sleep_at(const void* mbarrier) const;
    void wait_watched(word ns) const;
    [[nodiscard]] word read_clock() const;
    [[noreturn]] void trap(cudaError_t error) const;
    // Says what the thread has done wrong, and traps.
    [[noreturn]] void fail(cudaError_t error, std::string_view deed) const;

    // It fails if the bytes reach beyond a __shared__ variable, or are those of a block that has ended.
    [[nodiscard]] Target target_of(const void* pointer, std::size_t size) const;
    // Has `land` called at that time, or before any of the blocks ends.
    void defer(word when, const Copies::Blocks& blocks, std::function<void()> land) const;
    // The same for all threads that have come here by the same calls.
    [[nodiscard]] word place() const;

    // Call these before a volatile or atomic access. Other threads may run during `before_access`, and none runs from
    // its return until the access has been made.
    void before_access() const;
    void note_read(const Access& access) const;
    void note_write(const void* at, std::size_t size) const;
    // Before an ordinary write of many words. It is charged a step for each, but the thread keeps its turn.
    // A library's call needs no further step to make the write, so after it the very next one may end the turn.
    void note_range_write(const void* at, std::size_t size, bool is_by_a_library = false) const;

    Scheduler& scheduler = instance();
    Thread& thread;
    const void* pc;

   private:
    void sample() const;
    void before_arrival() const;
    // True if the schedule has had other threads run first.
    [[nodiscard]] bool is_held_up() const;
  };

  // For hooks that run without a Call, because they are too frequent to pay for one.
  [[nodiscard]] Thread& running() const { return *running_; }
  void note_ordinary_write(const void* at, std::size_t size, const void* pc) {
    if (is_on_own_stack(at)) return;
    history_.progress = clock_;
    writers_.note_ordinary(at, pc, clock_);
    if (is_inspecting) inspect_write(at, size, pc);
  }
  static inline bool is_inspecting = false;
  // Null unless kernel code is running, or the executor on its behalf.
  [[nodiscard]] const Thread* thread_on_its_turn() const { return is_on_a_turn_ ? running_ : nullptr; }

 private:
  // A thread's own stack is part of its state, and not of memory.
  [[nodiscard]] bool is_on_own_stack(const void* at) const {
    return reinterpret_cast<word>(running_->stack_top) - reinterpret_cast<word>(at) < Stacks::size;
  }
  void admit();
  [[nodiscard]] bool has_room_for(const Grid& grid, word blocks) const;
  void start_cluster(Grid& grid);
  boost::context::fiber take_worker();
  void live(Thread& thread);
  void begin_turn(Thread& thread);
  void run(Thread& thread);
  void after_turn(Block& block);
  void collect(const Cluster& cluster);
  void inspect_write(const void* at, std::size_t size, const void* pc);
  void retire(Block& block);
  void note_milestone();
  void wake_sleepers();
  void suspend();
  void give_way(word ns);
  [[nodiscard]] word inspection_interval() const;

  static inline Scheduler* only = nullptr;

  std::vector<Load> sms_ = std::vector<Load>(std::size_t{machine().devices} * machine().sms);
  std::list<Grid*> pending_;
  std::list<Block> resident_;
  word resident_threads_ = 0;
  RunQueue run_queue_{machine().schedule};
  Sleepers sleepers_;
  Copies copies_{machine().schedule};
  Block* diverged_ = nullptr;
  std::set<BarrierLines> excused_;
  Block* in_place_ = nullptr;  // the block whose contents the __shared__ variables hold now
  Thread* running_ = nullptr;
  bool is_on_a_turn_ = false;
  word clock_ = 1;
  std::int64_t allowance_ = 0;  // steps_left when the clock was last charged
  bool has_ended_a_grid_ = false;
  cudaError_t fault_ = cudaSuccess;
  Stacks stacks_;
  std::vector<boost::context::fiber> idle_workers_;

  History history_;
  Writers writers_;
  Tickets tickets_;
  std::optional<Inspection> inspection_;
  std::optional<Motion> outcome_;
  word next_inspection_ = 0, inspections_ = 0, delayed_until_ = 0;
  Random coin_{machine().schedule.seed};
  Trace* wanted_trace_ = nullptr;
};

using Call = Scheduler::Call;

}  // namespace warpdog::cpu
