#pragma once

#include "instrumentation/dump/programs.hpp"
#include "instrumentation/model/snapshot.hpp"

namespace warpdog::dump {

// With a view for each GPU that was running a kernel.
Snapshot snapshot_of(const std::vector<Gpu>& gpus, Programs& programs, Evidence evidence = Evidence::dump);

}  // namespace warpdog::dump
