#pragma once

#include "daemon/suppressions.hpp"

namespace warpdog {

enum class OnStall { abort, recover, report };

struct KernelTimeout {
  std::string pattern;  // a part of the kernel's name, with wildcards; empty for all kernels
  std::optional<Duration> time;
};

// When the watchdog acts, and how.
struct Policy {
  OnStall on_stall = OnStall::abort;
  Duration stall_timeout = std::chrono::seconds(30);
  bool starving_is_a_stall = false;
  std::vector<Suppression> suppressions;
  std::optional<Device> smallest_gpu;  // that the program is to run on
  // From the trap to SIGKILL: time for the program to see the error and say its last words.
  Duration grace = std::chrono::seconds(5);

  std::vector<KernelTimeout> kernel_timeouts;
  Duration overdue_warning = std::chrono::seconds(60);  // for kernels that have no timeout
  Duration dump_patience = std::chrono::seconds(20);    // for a dump that does not grow
  std::string nvdisasm;

  [[nodiscard]] bool suppresses(const Finding& finding) const;
  // The last whose pattern fits, or else the last that has none.
  [[nodiscard]] const KernelTimeout* timeout_for(const std::string& kernel) const;
};

}  // namespace warpdog
