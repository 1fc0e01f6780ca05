#include "daemon/diagnosis/compare.hpp"

#include <set>

namespace warpdog {
namespace {

bool has_stood(const Lanes& group) { return group.movement.still_for >= proof_interval; }

template <class Holds>
bool all_groups(const DeviceView& view, Holds holds) {
  return std::ranges::all_of(view.launches, [&](const Launch& launch) {
    return launch.sample && std::ranges::all_of(launch.sample->blocks, [&](const BlockSample& block) {
             return std::ranges::all_of(block.groups, holds);
           });
  });
}

Movement movement_of(const Lanes& before, const Lanes& now, Duration between) {
  const Trace &a = before.trace, &b = now.trace;
  const bool has_values = a.values && b.values;
  if (a.places != b.places || (has_values && a.values != b.values)) return {.has_moved = true};
  // Threads that try a lock may overwrite each other's values without end.
  if (!has_values || (a.words != b.words && now.state.activity != ThreadActivity::locking)) return {};
  return {.still_for =
              a.words == b.words ? before.movement.still_for.value_or(Duration::zero()) + between : Duration::zero()};
}

// False if a warp has come or gone.
bool compare_samples(const Sample& before, Sample& now, Duration between) {
  std::map<std::pair<Index, Index>, const Lanes*> warps;
  for (const BlockSample& block : before.blocks)
    for (const Lanes& group : block.groups) warps.try_emplace({block.index, group.who.warp}, &group);
  std::set<std::pair<Index, Index>> found;
  for (BlockSample& block : now.blocks) {
    for (Lanes& group : block.groups) {
      const auto old = warps.find({block.index, group.who.warp});
      group.movement = old != warps.end() ? movement_of(*old->second, group, between) : Movement{.has_moved = true};
      found.emplace(block.index, group.who.warp);
    }
  }
  return found.size() == warps.size();
}

void compare_views(const DeviceView& before, DeviceView& now, Duration between) {
  bool has_same_warps = before.launches.size() == now.launches.size();
  for (Launch& launch : now.launches) {
    const auto old = std::ranges::find(before.launches, launch.number, &Launch::number);
    if (old == before.launches.end() || old->name != launch.name || !old->sample || !launch.sample) {
      has_same_warps = false;
      continue;
    }
    launch.run_time = old->run_time.value_or(RunTime{});
    launch.run_time->advance(between);
    Sample sample = *launch.sample;
    has_same_warps &= compare_samples(*old->sample, sample, between);
    launch.sample = std::make_shared<Sample>(std::move(sample));
  }
  const auto waits_in_vain = [](const Lanes& group) {
    return group.state.activity != ThreadActivity::computing && group.movement.still_for;
  };
  if (!has_same_warps || !all_groups(now, waits_in_vain)) return;
  now.silent = before.silent + between;
  if (all_groups(now,
                 [](const Lanes& group) { return has_stood(group) && group.trace.confinement != Confinement::none; }))
    now.motion = Motion::frozen;
}

}  // namespace

std::vector<DeviceView> compare(const std::vector<DeviceView>& earlier, std::vector<DeviceView> later,
                                Duration between) {
  for (DeviceView& view : later)
    if (const auto before = std::ranges::find(earlier, view.id, &DeviceView::id); before != earlier.end())
      compare_views(*before, view, between);
  return later;
}

bool is_deadlocked(const Sample& sample, Index block) {
  const auto is_dead = [](const BlockSample& each) {
    return all_wait_for_each_other(each.groups) && std::ranges::all_of(each.groups, has_stood);
  };
  const auto found = std::ranges::lower_bound(sample.blocks, block, {}, &BlockSample::index);
  if (found == sample.blocks.end() || found->index != block || !is_dead(*found)) return false;
  return !found->cluster || std::ranges::all_of(sample.blocks, [&](const BlockSample& other) {
    return other.cluster != found->cluster || is_dead(other);
  });
}

bool may_be_stalling(const DeviceView& view) {
  const auto is_open = [](const Lanes& group) { return !group.movement.has_moved && !has_stood(group); };
  for (const Launch& launch : view.launches)
    for (std::size_t i = 0; launch.sample && i < launch.sample->blocks.size(); ++i)
      if (const std::vector<Lanes>& groups = launch.sample->blocks[i].groups;
          all_wait_for_each_other(groups) && std::ranges::all_of(groups, is_open))
        return true;
  return view.silent < proof_interval && all_groups(view, [](const Lanes& group) {
           return group.state.activity != ThreadActivity::computing && !group.movement.has_moved;
         });
}

}  // namespace warpdog
