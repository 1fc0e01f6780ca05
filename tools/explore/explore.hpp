#pragma once

#include "tools/cli/run.hpp"

namespace warpdog {

struct ExploreOptions {
  RunOptions run;                        // without a stall timeout, the timeouts follow from how long a plain run takes
  std::vector<std::string> suppressing;  // those options as they were given, for the replay command
  std::size_t schedules = 1000, jobs = 0;
  Duration budget = std::chrono::minutes(2);
  std::uint64_t seed = 0;
  bool in_order = false, shrinks = true;
};

// Searches for a schedule under which the command hangs or fails, and returns the exit code.
int explore(const ExploreOptions& options);

}  // namespace warpdog
