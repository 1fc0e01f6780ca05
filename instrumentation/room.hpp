// The room on an SM, and what blocks take of it.
#pragma once

#include <array>

#include "instrumentation/snapshot.hpp"

namespace warpdog {

// `capability` is 90 for sm_90. The limits of an unknown one are zero.
Device device_with(std::string name, Index sms, Index capability);

class Room {
 public:
  explicit Room(const Device& device);

  // What a kernel is not known to need counts as nothing, so the room that is left is an upper bound.
  void seat_a_block_of(const Kernel& kernel);
  [[nodiscard]] Occupancy occupancy_of(const Kernel& kernel) const;

 private:
  std::array<std::uint64_t, 4> left_;
};

// The most blocks of this kernel that an empty SM could hold, and why.
inline Occupancy occupancy_bound(const Device& device, const Kernel& kernel) {
  return kernel.occupancy.value_or(Room(device).occupancy_of(kernel));
}

}  // namespace warpdog
