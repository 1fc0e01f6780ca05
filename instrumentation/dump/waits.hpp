// From what threads are doing to whom they wait for.
#pragma once

#include "instrumentation/dump/threads.hpp"

namespace warpdog::dump {

// A launch, with its threads' states block by block.
struct Launch {
  const Gpu& gpu;
  const Grid& grid;
  const Kernel& kernel;
  std::size_t number;  // of the kernel in the snapshot
  std::vector<std::vector<Lanes>> blocks;

  // A wait at the place of these lanes, with nobody in it yet. A dump is of a stall, so it has lasted long enough.
  [[nodiscard]] Wait wait_at(const Location& where, Primitive primitive, std::string name) const {
    return {.kernel = number,
            .primitive = primitive,
            .name = std::move(name),
            .site = where.site,
            .stack = where.stack,
            .waited = Duration::max(),
            .quiet = Duration::max()};
  }
};

// Barriers, mbarriers, shared memory, registers and plain loops: all that is settled within a block or its cluster.
std::vector<Wait> waits_within_blocks(const Launch& launch);

// Polls of global memory. The dump has no memory to look at, so the polls' own values must tell who is awaited.
std::vector<Wait> waits_between_blocks(const Launch& launch);

// The threads of one block that may hold a lock which others of it want.
Ranges threads_apart_from(const std::vector<Lanes>& block, Doing doing);

}  // namespace warpdog::dump
