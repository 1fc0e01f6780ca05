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
  // For the pytest plug-in: a directory that gets each report as a file, and errors in place of stderr.
  std::filesystem::path hand_over_to;
  std::vector<std::string> command;
};

// As in a request for timeouts.
struct TimeoutOptions {
  std::string stall = "-", kernel = "-";
};
// Of the run that this process is in.
int set_timeouts(const TimeoutOptions& options);

// Runs the command under a watchdog of its own, and returns the exit code.
int run(const RunOptions& options);

}  // namespace warpdog
