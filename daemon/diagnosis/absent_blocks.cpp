#include "daemon/diagnosis/absent_blocks.hpp"

#include "instrumentation/model/sm_resources.hpp"

namespace warpdog {
namespace {

bool has_room_for(const Launch& launch, const DeviceView& view) {
  std::map<Index, SmResources> sms;
  for (const Launch& other : view.launches)
    for (std::size_t i = 0; other.sample && i < other.sample->blocks.size(); ++i)
      sms.try_emplace(other.sample->blocks[i].groups.front().who.sm, view.device)
          .first->second.take_for_a_block_of(other);
  const auto full = static_cast<std::size_t>(
      std::ranges::count_if(sms, [&](const auto& sm) { return sm.second.occupancy_of(launch).blocks_per_sm == 0; }));
  // A cluster needs room on several SMs of one group, so up to a quarter of them may stay unused.
  const Index sm_count = view.device.sms;
  return full < (launch.cluster_size > 1 ? sm_count - sm_count / 4 : sm_count);
}

}  // namespace

void infer_absent_blocks(DeviceView& view) {
  const bool knows_limits = view.device.blocks_per_sm != 0;
  for (Launch& launch : view.launches) {
    if (launch.running.empty()) continue;
    launch.exited = span(0, launch.grid.size());
    for (const auto& [block, resident] : launch.running) launch.exited -= block;
    if (!launch.exited.empty() && launch.sample && launch.sample->has_activities)
      view.note({knows_limits ? Gap::Kind::absent_blocks_inferred : Gap::Kind::device_limits_unknown});
    // Blocks start in index order, on every GPU so far, so only those after the last resident one are in doubt.
    const Ranges in_doubt = launch.exited - span(0, launch.running.rbegin()->first);
    if (knows_limits && launch.cluster_size == 1) launch.occupancy = SmResources(view.device).occupancy_of(launch);
    if (knows_limits && has_room_for(launch, view)) continue;
    launch.exited -= in_doubt;
    if (knows_limits) launch.not_started = in_doubt;
  }
}

}  // namespace warpdog
