#pragma once

#include <optional>
#include <string>

#include "instrumentation/model/ranges.hpp"

namespace warpdog {

constexpr Index warp_size = 32, most_threads_in_a_block = 1024;

// Limits that are not known are zero.
struct Device {
  std::string name;
  bool is_cpu_executor = false;
  Index sms = 0, threads_per_sm = 0, blocks_per_sm = 0, shared_per_sm = 0;
};

// What blocks take of an SM.
enum class Resource { threads, block_slots, registers, shared_memory };

struct Occupancy {
  Index blocks_per_sm = 0;
  std::optional<Resource> limited_by;
};

}  // namespace warpdog
