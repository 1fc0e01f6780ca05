// A resident block: its threads, and the barriers that they meet at.
#pragma once

#include <cuda_runtime.h>

#include <boost/context/fiber.hpp>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "shared_memory.hpp"
#include "stack.hpp"
#include "start_order.hpp"

namespace warpdog::cpu {

struct Grid {
  const char* name = "";
  std::function<void()> body;
  dim3 blocks, threads;
  std::size_t shared_bytes = 0;
  unsigned device = 0;
  std::uint64_t id = 0;
  std::uint64_t begun = 0;  // on the logical clock
  StartOrder order;
  std::uint64_t started = 0, exited = 0;

  [[nodiscard]] std::uint64_t block_count() const { return std::uint64_t{blocks.x} * blocks.y * blocks.z; }
  [[nodiscard]] unsigned thread_count() const { return threads.x * threads.y * threads.z; }
  [[nodiscard]] Load load() const { return Load::of_block(thread_count(), shared_bytes); }
};

// A volatile or atomic read.
struct Access {
  const void* at = nullptr;
  const void* pc = nullptr;
  word seen = 0;
  bool tries_to_take = false;  // an exchange or a compare-and-swap, which would write `offered`
  bool compares = false;       // a compare-and-swap
  word offered = 0, expected = 0;
  bool changes_it = false;
};

// The result of an atomic increment, which may be a place in the queue of a ticket lock.
struct Ticket {
  const void* counter = nullptr;
  word number = 0;
  const void* pc = nullptr;
  const void* served_at = nullptr;  // the first other word in which its thread has read that number
  word served_when = 0;
};

class Block;

struct Thread {
  Block* block = nullptr;
  unsigned index = 0;
  uint3 coordinates{};
  boost::context::fiber fiber;      // its own while it is suspended, the scheduler's while it runs
  const void* stack_top = nullptr;  // null until it first runs
  word priority = 0;                // the lowest runs first
  bool is_at_barrier = false;
  bool is_spinning = false;  // its last two reads were the same
  unsigned warp_mask = 0;    // not zero while it waits for these lanes
  Access last_read;
  std::array<Ticket, 2> tickets;  // from the last two counters that it has incremented, the later first
  std::uint64_t warp_value = 0;
  warp_values warp_result{};
};

class Block {
 public:
  Block(Grid& of, std::uint64_t number, unsigned on_sm);

  // Each returns whether the thread must wait. When the last one comes, the others are made ready.
  bool arrive(Thread& thread, bool vote);
  bool arrive_in_warp(Thread& thread, unsigned mask, std::uint64_t value);
  // A thread that has returned is no longer waited for.
  void exit(Thread& thread);

  [[nodiscard]] unsigned live() const { return live_; }
  [[nodiscard]] bool is_live(const Thread& thread) const;
  [[nodiscard]] static bool is_waiting(const Thread& thread) { return thread.is_at_barrier || thread.warp_mask != 0; }
  // The votes at the last barrier that completed. One copy is enough: each thread reads it before it reaches the next.
  [[nodiscard]] block_votes votes() const { return votes_; }

  Grid& grid;
  unsigned index;
  uint3 coordinates;
  unsigned sm;
  std::vector<Thread> threads;
  std::deque<Thread*> ready;
  bool queued = false;  // whether it is in the run queue
  SharedMemory shared;

 private:
  void release_barrier();
  bool complete_warp(unsigned warp, unsigned mask, const Thread* last);

  unsigned live_;
  std::vector<unsigned> live_lanes_, waiting_lanes_;
  std::vector<Thread*> at_barrier_;
  unsigned yes_ = 0;
  block_votes votes_{};
};

}  // namespace warpdog::cpu
