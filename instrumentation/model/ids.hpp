// Names that hold across samples, processes and machines. Below a launch, a block is its linear index and a warp its
// index in the block.
#pragma once

#include <string>

#include "instrumentation/model/ranges.hpp"

namespace warpdog {

struct ProcessId {
  std::string node;  // empty for this machine
  int pid = 0;       // zero if unknown, as in a dump file

  auto operator<=>(const ProcessId&) const = default;
};

struct DeviceId {
  ProcessId process;
  Index ordinal = 0;  // as far as the evidence tells the devices of a process apart

  auto operator<=>(const DeviceId&) const = default;
};

// A launch keeps its number for as long as it runs.
struct LaunchNumber {
  enum class Scheme {
    grid_id,           // CUDA's %gridid
    grid_id_low_bits,  // a board has room for no more than `low_bits` of it
    launch_log,        // the interposer's own count, since the driver does not tell it the grid's id
  };
  static constexpr int low_bits = 12;

  Scheme scheme = Scheme::grid_id;
  std::uint64_t value = 0;

  auto operator<=>(const LaunchNumber&) const = default;
};

struct LaunchId {
  DeviceId device;
  LaunchNumber number;

  auto operator<=>(const LaunchId&) const = default;
};

}  // namespace warpdog
