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
  Index blocks_in_clusters = 0;  // the most on its whole device, if the kernel is known to have clusters

  [[nodiscard]] std::uint64_t blocks_on(const Device& device) const {
    return blocks_in_clusters != 0 ? blocks_in_clusters : std::uint64_t{device.sms} * blocks_per_sm;
  }
};

}  // namespace warpdog
