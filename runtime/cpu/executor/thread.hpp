// A kernel's thread, as the scheduler keeps it.
#pragma once

#include <warpdog/cpu/runtime.hpp>

#include <boost/context/fiber.hpp>
#include <map>
#include <memory>
#include <optional>

#include "copy_groups.hpp"

namespace warpdog::cpu {

class Block;
struct Thread;

// A volatile or atomic read, or a test of an mbarrier that has failed.
struct Access {
  const void* at = nullptr;
  const void* pc = nullptr;
  word seen = 0;
  bool tries_to_take = false;  // an exchange or a compare-and-swap, which would write `offered`
  bool compares = false;       // a compare-and-swap
  word offered = 0, expected = 0;
  bool changes_it = false;
  bool tests_mbarrier = false;  // for the end of the phase whose parity is `seen`
};

// The result of an atomic increment, which may be a place in the queue of a ticket lock.
struct Ticket {
  const void* counter = nullptr;
  word number = 0;
  const void* pc = nullptr;
  const void* served_at = nullptr;  // the first other word in which its thread has read that number
  word served_when = 0;
};

enum class Held : unsigned char { no, at_block_barrier, in_warp, at_cluster_barrier, at_grid_barrier };

// Where a thread stands with its cluster's barrier, at which it arrives first and waits later.
enum class ClusterStep : unsigned char { to_arrive, arrived, may_pass };

// By the logical time at which they wake.
using Sleepers = std::multimap<word, Thread*>;

struct Thread {
  Thread(Block& of, unsigned number, uint3 position) : block(&of), index(number), coordinates(position) {}

  [[nodiscard]] unsigned warp() const { return index / warpSize; }
  [[nodiscard]] unsigned lane_bit() const { return 1U << index % warpSize; }

  Block* block;
  unsigned index;
  uint3 coordinates;
  boost::context::fiber fiber;      // its own while it is suspended, the scheduler's while it runs
  const void* stack_top = nullptr;  // null until it first runs
  word priority = 0;                // the lowest runs first
  Held held = Held::no;
  ClusterStep cluster_step = ClusterStep::to_arrive;
  bool is_spinning = false;  // its last two reads were the same
  unsigned warp_mask = 0;    // the lanes that it waits for in its warp, or that it has converged with

  barrier_arrival barrier;  // its last at one of the block's barriers
  block_votes votes{};      // the result of that
  std::uint64_t warp_value = 0;
  const warp_values* warp_result = nullptr;
  word converges_at = 0;  // not zero while it lets other lanes catch up with it at this place

  Access last_read;
  std::array<Ticket, 2> tickets;  // from the last two counters that it has incremented, the later first
  std::unique_ptr<CopyGroups> copies;
};

}  // namespace warpdog::cpu
