#include "instrumentation/interposer/reader.hpp"

#include <algorithm>
#include <atomic>
#include <span>
#include <warpdog/layout/names.hpp>

#include <warpdog/layout/access.hpp>

namespace warpdog::interposer {
namespace {

Stream stream_of(const void* handle) {
  return {handle == legacy_stream       ? Stream::Kind::legacy_default
          : handle == per_thread_stream ? Stream::Kind::per_thread_default
                                        : Stream::Kind::created,
          reinterpret_cast<std::uintptr_t>(handle)};
}

LaunchNumber number_of(const Running& entry) { return {LaunchNumber::Scheme::launch_log, entry.serial}; }

Launch launch_of(const Running& entry) {
  return {.number = number_of(entry),
          .name = layout::demangled(layout::read_text(entry.name)),
          .grid = {entry.grid[0], entry.grid[1], entry.grid[2]},
          .block = {entry.block[0], entry.block[1], entry.block[2]},
          .stream = stream_of(entry.stream),
          .run_time = RunTime{}};
}

}  // namespace

void Reader::update(const Log& log, Duration elapsed) {
  constexpr Duration longest_gap = std::chrono::milliseconds(100);
  uncounted_ = std::min(uncounted_ + elapsed, longest_gap);
  const word sequence = layout::read(log.sequence);
  if (sequence == sequence_ || sequence % 2 != 0) return;
  const StateDump& state = log.state;
  DeviceView view{.evidence = Evidence::launch_log, .time = view_.time + uncounted_};
  for (const Running& entry : std::span(state.running, std::min(state.running_count, max_running))) {
    const auto before = std::ranges::find(view_.launches, number_of(entry), &Launch::number);
    Launch& launch = view.launches.emplace_back(before != view_.launches.end() ? *before : launch_of(entry));
    if (before != view_.launches.end()) launch.run_time->advance(uncounted_);
    // The occupancy may come later than the launch.
    if (entry.sms == 0 || entry.blocks_per_sm == 0) continue;
    view.device.sms = entry.sms;
    launch.occupancy = {.blocks_per_sm = entry.blocks_per_sm};
  }
  std::vector<HostThread> threads;
  for (const Call& call : std::span(state.calls, std::min(state.call_count, max_calls)))
    threads.push_back(host_thread_in(layout::read_text(call.name)));
  std::atomic_thread_fence(std::memory_order_acquire);
  if (layout::read(log.sequence) != sequence) return;
  sequence_ = sequence;
  waits_ended_before_ = std::exchange(waits_ended_, layout::read(log.waits_ended));
  uncounted_ = {};
  view_ = std::move(view);
  host_threads_ = std::move(threads);
}

bool Reader::is_outdated(const Log& log) const { return layout::read(log.waits_ended) != waits_ended_before_; }

void Reader::note_progress() {
  for (Launch& launch : view_.launches) launch.run_time->without_progress = {};
}

}  // namespace warpdog::interposer
