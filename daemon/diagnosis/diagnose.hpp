#pragma once

#include "daemon/diagnosis/finding.hpp"

namespace warpdog {

struct DiagnosisOptions {
  // The lengths of silence to infer stalls from. A stall is found with the longest that it has lasted. Never empty.
  std::set<Duration, std::greater<>> silences = {std::chrono::seconds(30)};
  std::optional<Device> smallest_gpu;  // that the program is to run on
};

// The root causes of all that is stuck, proven ones first, and then all else that could be worth telling. Whether it is
// is not decided here. It does no I/O and reads no clock.
Diagnosis diagnose(Snapshot snapshot, const DiagnosisOptions& options = {});

}  // namespace warpdog
