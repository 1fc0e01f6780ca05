#pragma once

#include <set>

#include "daemon/report/report.hpp"

namespace warpdog {

struct Diagnosis {
  Finding finding;
  std::set<std::size_t> waits;  // of the snapshot: all that it holds up
};

// The root causes of all that is stuck, proven ones first. It does no I/O and reads no clock.
std::vector<Diagnosis> diagnose(const Snapshot& snapshot, Duration stall_timeout);

}  // namespace warpdog
