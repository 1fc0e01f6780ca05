// What each thread of a launch is doing at one instant, as a core dump or the CPU executor shows it.
#pragma once

#include <array>

#include "instrumentation/snapshot.hpp"

namespace warpdog::states {

using Address = std::uint64_t;

enum class Doing {
  computing,
  polling,
  locking,
  polling_shared,
  watched_wait,
  mbarrier,
  registers,
  block_barrier,
  cluster_barrier,
  warp_sync
};

struct Location {
  Site site;                // the user's own line
  std::vector<Site> stack;  // innermost first
};

// The innermost line in the file that the user's outermost line is in: a helper from a header serves many waits.
std::optional<Site> users_line(const std::vector<Site>& stack);

// What is known of a polled word, beyond its value.
struct Word {
  std::string name;
  std::vector<Event> history;
  std::optional<Party> holder;  // if it is a lock
};

struct State {
  Doing doing = Doing::computing;
  const Location* where = nullptr;
  std::optional<Address> address;  // of the word; or a barrier's number
  std::optional<Index> seen, wanted, written;
  bool wants_equality = false;
  std::optional<std::uint64_t> mbarrier;  // its contents, where their meaning is known
  const Word* word = nullptr;

  bool operator==(const State&) const = default;
};

// The lanes of one warp that are in one state.
struct Lanes {
  State state;
  Waiter who;
  const Location* if_running = nullptr;  // where they are, should they turn out not to be held
};

struct Block {
  Index index = 0;
  std::optional<std::array<Index, 3>> cluster;
  std::vector<Lanes> groups;
};

struct Launch {
  Kernel kernel;
  std::size_t number = 0;       // of the kernel in the snapshot
  std::vector<Address> arrays;  // where the memory that it uses starts
  std::vector<Block> blocks;
};

// From what threads are doing to whom they wait for. The instant is taken to be of a stall.
std::vector<Wait> waits_in(const Launch& launch);

}  // namespace warpdog::states
