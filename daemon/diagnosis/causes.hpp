// Walks the wait-for graph of the stuck waits to its roots.
#pragma once

#include "daemon/diagnosis/stuck.hpp"
#include "daemon/report/report.hpp"

namespace warpdog {

struct Blame {
  std::size_t kernel = 0;
  Ranges blocks;
  std::string state;
  Ranges threads;  // empty if it is the block as a whole
};

struct Cause {
  Kind kind = Kind::unsignalled;
  std::vector<std::size_t> waits;  // where it shows; the first is the root. In a cycle, each waits for the next.
  std::vector<Blame> culprits, candidates;
  std::vector<Blame> links;  // of a cycle: who is in each wait, and is wanted by the one before
  WaitSet victims;
};

std::vector<Cause> find_causes(const Snapshot& snapshot, const Stuck& stuck);

}  // namespace warpdog
