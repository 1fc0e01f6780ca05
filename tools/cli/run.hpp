#pragma once

#include "daemon/policy/policy.hpp"
#include "tools/formats/formats.hpp"

namespace warpdog {

struct RunOptions {
  Policy policy;
  bool dump = false;
  bool logs_launches = true;
  bool warnings_fail = false;
  std::optional<std::string> schedule;
  std::optional<std::uint64_t> jitter;
  std::vector<std::pair<Format, std::filesystem::path>> outputs;
  std::vector<std::string> command;
};

// Runs the command under a watchdog of its own, and returns the exit code.
int run(const RunOptions& options);

}  // namespace warpdog
