#include "instrumentation/launches/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <warpdog/layout/names.hpp>

#include <warpdog/layout/access.hpp>

namespace warpdog::launches {
namespace {

std::string stream_text(const void* stream) {
  if (stream == legacy_stream) return "the default stream";
  if (stream == per_thread_stream) return "its thread's default stream";
  return fmt::format("stream {}", stream);
}

Timed timed_from(const Running& entry) {
  return {entry.serial,
          {.name = layout::demangled(layout::read_text(entry.name)),
           .stream = stream_text(entry.stream),
           .grid = {entry.grid[0], entry.grid[1], entry.grid[2]},
           .block = {entry.block[0], entry.block[1], entry.block[2]}}};
}

}  // namespace

void Reader::update(const Log& log, Duration elapsed) {
  constexpr Duration longest_gap = std::chrono::milliseconds(100);
  uncounted_ = std::min(uncounted_ + elapsed, longest_gap);
  const word sequence = layout::read(log.sequence);
  if (sequence == sequence_ || sequence % 2 != 0) return;
  const Picture& picture = log.picture;
  std::vector<Timed> launches;
  for (const Running& entry : std::span(picture.running, std::min(picture.running_count, max_running))) {
    const auto before = std::ranges::find(launches_, entry.serial, &Timed::serial);
    Timed& launch = launches.emplace_back(before != launches_.end() ? *before : timed_from(entry));
    if (before != launches_.end()) launch.running += uncounted_;
    // It may come later than the launch.
    if (entry.sms == 0 || entry.blocks_per_sm == 0) continue;
    launch.sms = entry.sms;
    launch.kernel.occupancy = {.blocks_per_sm = entry.blocks_per_sm};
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
          .device = {.sms = overdue.sms},
          .kernels = {overdue.kernel},
          .waits = {{.primitive = Primitive::loop, .waited = overdue.running, .quiet = overdue.running}},
          .job_silent = overdue.running,
          .is_post_mortem = true,
          .host_calls = host_calls};
}

}  // namespace warpdog::launches
