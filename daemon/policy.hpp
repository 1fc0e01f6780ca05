#pragma once

#include "daemon/suppressions.hpp"

namespace warpdog {

enum class OnStall { abort, recover, report };

// When the watchdog acts, and how.
struct Policy {
  OnStall on_stall = OnStall::abort;
  Duration stall_timeout = std::chrono::seconds(30);
  bool starving_is_a_stall = false;
  std::vector<Suppression> suppressions;
  // From the trap to SIGKILL: time for the program to see the error and say its last words.
  Duration grace = std::chrono::seconds(5);
};

}  // namespace warpdog
