#include "daemon/watch/sources/source.hpp"

#include <bit>

namespace warpdog {

bool RunAlarm::rings_for(const std::vector<Launch>& launches) {
  const auto passed = [&](Duration time) { return std::distance(limits_.begin(), limits_.upper_bound(time)); };
  std::vector<Stage> stages;
  for (const Launch& launch : launches)
    if (const RunTime time = launch.run_time.value_or(RunTime{}); passed(time.total) != 0)
      stages.emplace_back(launch.number, passed(time.total), passed(time.without_progress),
                          std::bit_floor(static_cast<std::uint64_t>(time.without_progress / std::chrono::seconds(1))));
  return std::exchange(stages_, stages) != stages;
}

void describe_running(const std::vector<Launch>& launches, Status& status) {
  for (const Launch& launch : launches) {
    const Duration time = launch.run_time.value_or(RunTime{}).total;
    status.kernels.push_back({launch.name, launch.grid, static_cast<Index>(time / std::chrono::milliseconds(1))});
    status.raise_to(State::running);
  }
}

}  // namespace warpdog
