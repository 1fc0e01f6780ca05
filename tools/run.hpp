#pragma once

#include "daemon/policy.hpp"

namespace warpdog {

struct RunOptions {
  Policy policy;
  bool dump = false;
  bool logs_launches = true;
  std::optional<std::filesystem::path> json;
  std::vector<std::string> command;
};

// Runs the command under a watchdog of its own, and returns the exit code.
int run(const RunOptions& options);

}  // namespace warpdog
