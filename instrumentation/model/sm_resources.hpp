// The threads, block slots, registers and shared memory of one SM, and what blocks take of them.
#pragma once

#include "instrumentation/model/launch.hpp"

namespace warpdog {

// `capability` is 90 for sm_90. The limits of an unknown one are zero.
Device device_with(std::string name, Index sms, Index capability);

class SmResources {
 public:
  explicit SmResources(const Device& device);

  // What a launch is not known to need counts as nothing, so what is left is an upper bound.
  void take_for_a_block_of(const Launch& launch);
  [[nodiscard]] Occupancy occupancy_of(const Launch& launch) const;

 private:
  std::map<Resource, std::uint64_t> left_;
};

// The most blocks of this launch that an empty SM could hold, and why.
inline Occupancy occupancy_bound(const Device& device, const Launch& launch) {
  return launch.occupancy ? *launch.occupancy : SmResources(device).occupancy_of(launch);
}

}  // namespace warpdog
