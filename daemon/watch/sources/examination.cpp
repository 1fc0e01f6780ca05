#include "daemon/watch/sources/examination.hpp"

#include "daemon/diagnosis/compare.hpp"
#include "daemon/watch/detached.hpp"
#include "instrumentation/model/collective_kernel.hpp"

namespace warpdog {
namespace {

using sampler::Depth;

template <class Holds>
bool any_group(const std::vector<DeviceView>& views, Holds holds) {
  for (const DeviceView& view : views)
    for (const Launch& launch : view.launches)
      for (std::size_t i = 0; launch.sample && launch.sample->has_activities && i < launch.sample->blocks.size(); ++i)
        if (std::ranges::any_of(launch.sample->blocks[i].groups, holds)) return true;
  return false;
}

bool has_lasting_launch(const DeviceView& view) {
  return std::ranges::any_of(view.launches, [](const Launch& launch) { return launch.run_time.has_value(); });
}

bool has_only_collectives(const DeviceView& view) {
  return std::ranges::all_of(view.launches, [](const Launch& launch) { return is_collective(launch.name); });
}

void take_samples(sampler::Reader& reader, Examination& found, Depth depth) {
  // One for the code, two for the values, and one in case a thread has only just got to where it stays.
  constexpr int most_samples = 4;
  found.failure.reset();
  for (int count = 1;; ++count) {
    sampler::Reader::Result sample = reader.take(depth);
    found.views = compare(found.views, std::move(sample.views), sample.stopped - found.resumed);
    found.resumed = sample.resumed;
    const bool lacks_values = depth == Depth::whole && any_group(found.views, [](const Lanes& group) {
                                return !group.trace.values || (!group.movement.has_moved && !group.movement.still_for);
                              });
    if (count == most_samples || depth == Depth::names ||
        (depth == Depth::routine && std::ranges::all_of(found.views, has_only_collectives)) ||
        (count > 1 && std::ranges::none_of(found.views, has_lasting_launch)) ||
        (!lacks_values && std::ranges::none_of(found.views, may_be_stalling)))
      return;
    if (any_group(found.views, [](const Lanes& group) { return group.trace.values.has_value(); }))
      std::this_thread::sleep_until(found.resumed + proof_interval);
  }
}

}  // namespace

std::future<Examination> examine(std::shared_ptr<sampler::Reader> reader, Examination earlier, Depth depth) {
  return detached([reader = std::move(reader), found = std::move(earlier), depth]() mutable {
    try {
      take_samples(*reader, found, depth);
    } catch (const sampler::NoSample& refusal) {
      found.failure = refusal.reason;
    } catch (const std::exception& failure) {
      found.failure = {.kind = Gap::Kind::sampler_failed, .quote = failure.what()};
    }
    return found;
  });
}

}  // namespace warpdog
