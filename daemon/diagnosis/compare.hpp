// Two samples of one GPU tell who moves, which one never does. The proofs for code that was not rebuilt rest on this.
#pragma once

#include "instrumentation/model/snapshot.hpp"

namespace warpdog {

// Any copy that was in flight has landed after this long.
constexpr Duration proof_interval = std::chrono::seconds(1);

// The later views, with the movement of each warp, the time for which each launch has been seen, and the silence and
// motion of each device. `earlier` may be a result of this too, and the device has run for `between` since.
std::vector<DeviceView> compare(const std::vector<DeviceView>& earlier, std::vector<DeviceView> later,
                                Duration between);

// Whether the threads of this block, and of its cluster, can only be freed by each other, and none has moved for long.
bool is_deadlocked(const Sample& sample, Index block);

// Whether another sample could prove a deadlock, or show that nobody moves.
bool may_be_stalling(const DeviceView& view);

}  // namespace warpdog
