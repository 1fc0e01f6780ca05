#pragma once

#include "instrumentation/dump/core.hpp"
#include "instrumentation/model/snapshot.hpp"

namespace warpdog::dump {

// With a view for each GPU that was running a kernel. An empty `nvdisasm` is looked for.
Snapshot snapshot_of(const std::vector<Gpu>& gpus, const std::string& nvdisasm);

}  // namespace warpdog::dump
