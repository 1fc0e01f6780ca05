#pragma once

#include "instrumentation/dump/core.hpp"

namespace warpdog::dump {

// What one GPU of a core dump was doing. Where there is no hang to diagnose, as after a crash or without the machine
// code, it has no waits, and its notes say what is known.
Snapshot snapshot_of(const Gpu& gpu, const std::string& nvdisasm);

}  // namespace warpdog::dump
