// The driver's answer to one call that asks where every warp of a device is.
#pragma once

#include "instrumentation/dump/core.hpp"
#include "instrumentation/sampler/requests.hpp"

namespace warpdog::sampler {

inline Extent extent_of(api::Dim3 sides) { return {sides[0], sides[1], sides[2]}; }

struct BatchedWarp {
  WarpId id;
  std::uint64_t grid = 0;
  Extent block, first_thread;
  std::array<Index, 3> cluster{};
  std::vector<dump::Lane> lanes;  // with no more than their numbers, places and exceptions
};

// `answer` is api::BatchSizes and the batch. Both throw std::runtime_error if it is cut off.
bool shows_a_fault(sass::Bytes answer);
std::vector<BatchedWarp> read_batch(sass::Bytes answer, api::U32 device, api::U32 sms);

}  // namespace warpdog::sampler
