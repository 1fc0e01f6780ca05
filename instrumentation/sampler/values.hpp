// Reads the registers and memory words of some blocks of a stopped device. Each read takes about 0.1 ms, so lanes and
// warps that are at one place stand for each other when there are many.
#pragma once

#include <deque>

#include "instrumentation/dump/programs.hpp"
#include "instrumentation/sampler/client.hpp"

namespace warpdog::sampler {

// A sampler, and its answers for as long as a dump::Gpu points into them.
struct Answers {
  sass::Bytes ask(const Request& request) { return kept.emplace_back(client.ask(request)); }

  Client& client;
  std::deque<Answer> kept;
};

// A block whose values are wanted.
struct Wanted {
  dump::Grid* grid;
  dump::Block* block;
  const dump::Program* program;
  std::vector<WarpId> warps;  // where the block's are
};

void read_values(Answers& answers, const std::vector<Wanted>& blocks);

}  // namespace warpdog::sampler
