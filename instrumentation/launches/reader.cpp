#include "instrumentation/launches/reader.hpp"

#include <algorithm>
#include <atomic>
#include <span>
#include <warpdog/layout/names.hpp>

#include <warpdog/layout/access.hpp>

namespace warpdog::launches {

void Reader::update(const Log& log, Duration elapsed) {
  constexpr Duration longest_gap = std::chrono::milliseconds(100);
  uncounted_ = std::min(uncounted_ + elapsed, longest_gap);
  const word sequence = layout::read(log.sequence);
  if (sequence == sequence_ || sequence % 2 != 0) return;
  const Picture& picture = log.picture;
  std::vector<Timed> launches;
  for (const Running& entry : std::span(picture.running, std::min(picture.running_count, max_running))) {
    const auto before = std::ranges::find(launches_, entry.serial, &Timed::serial);
    if (before != launches_.end()) {
      launches.emplace_back(*before).running += uncounted_;
      continue;
    }
    launches.push_back({entry.serial,
                        {.name = layout::demangled(layout::read_text(entry.name)),
                         .grid = {entry.grid[0], entry.grid[1], entry.grid[2]},
                         .block = {entry.block[0], entry.block[1], entry.block[2]}}});
  }
  std::vector<std::string> calls;
  for (const Call& call : std::span(picture.calls, std::min(picture.call_count, max_calls)))
    calls.push_back(layout::read_text(call.name));
  std::atomic_thread_fence(std::memory_order_acquire);
  if (layout::read(log.sequence) != sequence) return;
  sequence_ = sequence;
  waits_ended_before_ = std::exchange(waits_ended_, layout::read(log.waits_ended));
  uncounted_ = {};
  launches_ = std::move(launches);
  host_calls_ = std::move(calls);
}

bool Reader::is_outdated(const Log& log) const { return layout::read(log.waits_ended) != waits_ended_before_; }

void Reader::restart_clocks() {
  for (Timed& launch : launches_) launch.running = {};
}

Snapshot snapshot_of(const Timed& overdue, const std::vector<std::string>& host_calls) {
  return {.evidence = "launch-log",
          .kernels = {overdue.kernel},
          .waits = {{.primitive = Primitive::loop, .waited = overdue.running, .quiet = overdue.running}},
          .job_silent = overdue.running,
          .is_post_mortem = true,
          .host_calls = host_calls};
}

}  // namespace warpdog::launches
