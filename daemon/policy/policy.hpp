// When the watchdog acts, and how: the user's options.
#pragma once

#include "daemon/diagnosis/diagnose.hpp"
#include "daemon/policy/suppressions.hpp"
#include "daemon/report/source.hpp"

namespace warpdog {

enum class OnStall { abort, recover, report };

struct KernelTimeout {
  std::string pattern;           // a part of the kernel's name, with wildcards; empty for all kernels
  std::optional<Duration> time;  // none for never
};

// A wait with no sign of life for this long is worth a report, should somebody else end the job.
constexpr Duration suspicious_silence = std::chrono::seconds(1);
// The same for a kernel that is only known to run, which says much less.
constexpr Duration suspicious_run = std::chrono::seconds(5);
constexpr Duration usual_stall_time = std::chrono::seconds(30), usual_kernel_warning = std::chrono::seconds(60);

struct Policy {
  OnStall on_stall = OnStall::abort;
  std::optional<Duration> stall_timeout;
  std::optional<Duration> stall_warning;  // with neither of the two, it is usual_stall_time
  std::vector<KernelTimeout> kernel_timeouts;
  Duration kernel_warning = usual_kernel_warning;  // for kernels that have no timeout
  bool samples = true;                             // a running GPU, through the debugger interface
  bool records_launch_lines = false;
  bool starving_is_a_stall = false;
  bool ends_livelocks_at_once = false;  // a search has no time to wait for each
  std::vector<Suppression> suppressions;
  std::optional<Device> smallest_gpu;  // that the program is to run on
  std::string nvdisasm;                // for dumps; empty to look for it
  SourceMap source_map;
  std::filesystem::path evidence_directory;  // that the nodes of the job share; empty for none

  // The last whose pattern fits, or else the last that has none. A kernel with no name gets the longest.
  [[nodiscard]] const KernelTimeout* timeout_for(const std::string& kernel) const;
  [[nodiscard]] bool times_kernels() const;
  // After this much silence, an inferred stall is told in one way or another.
  [[nodiscard]] Duration first_stall_limit() const;
  // With every length of silence at which a decision can change.
  [[nodiscard]] DiagnosisOptions diagnosis_options() const;
  // Every time that a kernel can have run for at which a decision can change.
  [[nodiscard]] std::set<Duration> run_limits() const;
};

}  // namespace warpdog
