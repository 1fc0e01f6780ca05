// Who exists, in what state, waiting for what: all that a diagnosis needs, whatever the evidence came from.
//
// Whoever makes a Snapshot promises that every waiter in it waited from before the rest was read until after.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "instrumentation/ranges.hpp"

namespace warpdog {

using Duration = std::chrono::nanoseconds;

constexpr Index warp_size = 32;

struct Site {
  std::string file;  // empty if unknown
  Index line = 0;    // zero if `file` is a function and an offset

  auto operator<=>(const Site&) const = default;
};

// All zero if unknown.
struct Extent {
  Index x = 0, y = 0, z = 0;

  [[nodiscard]] Index size() const { return x * y * z; }
  bool operator==(const Extent&) const = default;
};

inline Index warps_in(Extent block) { return (block.size() + warp_size - 1) / warp_size; }

struct Device {
  std::string name;
  bool is_cpu_executor = false;
  Index sms = 0, threads_per_sm = 0, blocks_per_sm = 0, shared_per_sm = 0;
};

struct Occupancy {
  Index blocks_per_sm = 0;
  std::string limited_by;
};

struct Resident {
  Index threads = 0;  // that have not returned
  Duration silent{};
};

// One launch. Blocks that are in none of the three states are in an unknown one.
struct Kernel {
  enum class Relation {
    current,
    earlier,  // it has ended, but still owes something
    logical,  // the blocks of a for_each_block
  };

  std::string name, stream;  // empty if unknown
  Extent grid, block;
  Index shared_bytes = 0, registers = 0;  // of a block and of a thread, as far as they are known
  std::optional<Occupancy> occupancy;
  Relation relation = Relation::current;
  std::map<Index, Resident> running;
  Ranges exited, not_started;
  std::uint64_t handle = 0;  // by which the source of the evidence knows it
};

struct Waiter {
  Index block = 0, warp = 0;
  std::uint32_t lanes = 1;
  Index sm = 0;
  bool whole_block = false;  // every other thread of the block waits with it
  bool recoverable = false;
};

inline Ranges threads_of(const Waiter& waiter) {
  if (waiter.lanes == ~0U) return span(waiter.warp * warp_size, warp_size);
  Ranges threads;
  for (Index lane = 0; lane < warp_size; ++lane)
    if ((waiter.lanes >> lane & 1) != 0) threads += waiter.warp * warp_size + lane;
  return threads;
}

// Blocks that could end a wait.
struct Party {
  enum class Role {
    owes,  // it is known to be due
    may,   // it might be the one
    done,  // it has done its part, but nothing forbids it to signal again
  };
  enum class Acts { together, by_any_thread, by_these_threads };

  std::size_t kernel = 0;
  Ranges blocks;
  Role role = Role::owes;
  Acts acts = Acts::together;
  Ranges threads;  // with by_these_threads
};

enum class Primitive {
  grid_barrier,
  latch,
  mutex,
  semaphore,
  turnstile,
  predicate,
  block_barrier,
  machine_wait,  // in code that knows nothing of warpdog; its name says what it is
  spin_lock,     // the same, where its holder is known
  loop,          // threads that are running, and wait for nobody
};

constexpr bool is_lock(Primitive primitive) {
  return primitive == Primitive::mutex || primitive == Primitive::semaphore || primitive == Primitive::spin_lock;
}

struct Event {
  std::string text;
  Site site;

  bool operator==(const Event&) const = default;
};

// The waiters of one kernel that want the same thing at the same line.
struct Wait {
  std::size_t kernel = 0;
  Primitive primitive = Primitive::predicate;
  std::string name;
  Site site;
  std::vector<Site> stack;  // the inlined calls around it, innermost first
  std::vector<Waiter> waiters;

  std::optional<Index> round;  // of a barrier, or the turn that is due
  std::string progress;        // such as "264 of 400 arrived"
  std::vector<Event> history;  // oldest first

  std::vector<Party> parties;
  bool needs_all = false;  // otherwise any one party can end it
  bool closed = false;     // nobody but the parties can
  std::string miscount;    // why the count cannot be reached, should no party be to blame

  bool is_poll = false;          // it is a hand-written spin on a word
  std::uint64_t divergence = 0;  // block barriers that the threads of a block are split between share one
  std::uint64_t overtaken = 0;   // times that others got what these waiters keep trying for
  Duration waited{};             // by the one that has waited longest
  Duration quiet{};              // since the primitive last changed
};

struct Snapshot {
  std::string evidence;  // what it was read from
  Device device;
  std::vector<Kernel> kernels;
  std::vector<Wait> waits;
  Duration time{};                      // on a clock that stands while the device does not run the job
  Duration job_silent{};                // since any process of the job showed progress
  bool has_all_waiters = true;          // otherwise a block that seems to wait for nobody may do so
  bool is_post_mortem = false;          // one instant of a job that is taken to have stalled
  bool is_final = false;                // and nothing, in the device or outside, can change it
  bool repeats_itself = false;          // its threads have been seen to go round the same states
  std::vector<std::string> host_calls;  // of the driver, that host threads are blocked in
  std::vector<std::string> notes;
};

}  // namespace warpdog
