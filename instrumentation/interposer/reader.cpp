#include "instrumentation/interposer/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <warpdog/layout/names.hpp>

#include <warpdog/layout/access.hpp>

#include "instrumentation/model/collective_kernel.hpp"

namespace warpdog::interposer {
namespace {

Stream stream_of(const void* handle) {
  return {handle == legacy_stream       ? Stream::Kind::legacy_default
          : handle == per_thread_stream ? Stream::Kind::per_thread_default
                                        : Stream::Kind::created,
          reinterpret_cast<std::uintptr_t>(handle)};
}

std::string hash_text(word hash) { return fmt::format("{:#x}", hash); }

Collective collective_of(const CollectiveCall& call, std::string_view by_its_name) {
  if (call.communicator == 0) return {std::string(by_its_name)};
  Collective collective{.operation = layout::read_text(call.operation),
                        .communicator = hash_text(call.communicator),
                        .number = call.number,
                        .position = call.position};
  if (call.number != 0) collective.size = fmt::format("{} x {}", call.elements, layout::read_text(call.type));
  if (call.peer_count <= call.peers.size())
    for (const Index peer : std::span(call.peers.data(), call.peer_count)) collective.peers += peer % index_limit;
  return collective;
}

Membership membership_of(const Communicator& communicator) {
  Membership membership{hash_text(communicator.hash), communicator.rank % index_limit, communicator.size % index_limit};
  for (std::size_t i = 0; communicator.has_counts != 0 && i < counted_operations.size(); ++i)
    membership.counts.emplace(counted_operations[i], communicator.counts[i]);
  return membership;
}

Launch launch_of(const Unfinished& entry) {
  Launch launch{.number = {LaunchNumber::Scheme::launch_log, entry.serial},
                .name = layout::demangled(layout::read_text(entry.name)),
                .stream = stream_of(entry.stream),
                .run_time = RunTime{}};
  if (entry.is_timed == 0) launch.backlog = {entry.launches};
  if (launch.backlog && entry.are_alike == 0) {
    launch.backlog->last = std::exchange(launch.name, "one of several kernels");
    return launch;
  }
  if (!launch.backlog && is_collective(launch.name))
    launch.collective = collective_of(entry.collective, collective_run_by(launch.name));
  launch.grid = {entry.grid[0], entry.grid[1], entry.grid[2]};
  launch.block = {entry.block[0], entry.block[1], entry.block[2]};
  // The occupancy may come later than the launch.
  if (entry.sms != 0 && entry.blocks_per_sm != 0) launch.occupancy = {.blocks_per_sm = entry.blocks_per_sm};
  return launch;
}

}  // namespace

Duration Reader::update(const Log& log, Duration elapsed) {
  constexpr Duration longest_gap = std::chrono::milliseconds(100);
  uncounted_ = std::min(uncounted_ + elapsed, longest_gap);
  const word sequence = layout::read(log.sequence);
  if (sequence == sequence_ || sequence % 2 != 0) return {};
  const StateDump& state = log.state;
  DeviceView view{.evidence = Evidence::launch_log, .time = view_.time + uncounted_};
  for (const Unfinished& entry : std::span(state.streams, std::min(state.stream_count, max_streams))) {
    Launch& launch = view.launches.emplace_back(launch_of(entry));
    if (launch.occupancy) view.device.sms = entry.sms;
    // Its clock starts again once it is known to run.
    if (const auto before = std::ranges::find(view_.launches, launch.number, &Launch::number);
        before != view_.launches.end() && (launch.backlog || !before->backlog))
      launch.run_time.emplace(before->run_time.value_or(RunTime{})).advance(uncounted_);
  }
  Host host{state.free_memory, state.is_shut != 0, state.uses_mps != 0,
            std::chrono::milliseconds(static_cast<std::uint32_t>(state.full_for_ms))};
  if (state.has_only_kernels != 0) host.calls_made = state.calls_made;
  host.all_calls = state.calls_made;
  if (host.all_calls == host_.all_calls) host.since_last_call = host_.since_last_call + uncounted_;
  std::tie(host.side_streams, host.busy_streams, host.held_threads) =
      std::tie(state.side_streams, state.busy_streams, state.held_threads);
  host.shares_memory = state.shares_memory != 0;
  host.uses_thread_streams = state.uses_thread_streams != 0;
  for (const Communicator& communicator :
       std::span(state.communicators, std::min(state.communicator_count, max_communicators)))
    host.memberships.push_back(membership_of(communicator));
  std::vector<HostThread> threads;
  for (const Call& call : std::span(state.calls, std::min(state.call_count, max_calls))) {
    threads.push_back(host_thread_in(layout::read_text(call.name)));
    host.threads_that_wait += call.waits_for_the_device != 0 ? 1 : 0;
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  if (layout::read(log.sequence) != sequence) return {};

  std::tie(sequence_, host_) = std::tie(sequence, host);
  waits_ended_before_ = std::exchange(waits_ended_, layout::read(log.waits_ended));
  view_ = std::move(view);
  host_threads_ = std::move(threads);
  std::set<LaunchNumber> in_company;
  for (const Launch& launch : view_.launches)
    if (view_.launches.size() > 1 || has_had_company(launch)) in_company.insert(launch.number);
  in_company_ = std::move(in_company);
  return std::exchange(uncounted_, {});
}

bool Reader::is_stale(const Log& log) const { return layout::read(log.sequence) == sequence_; }

void Reader::advance(Duration time) {
  for (Launch& launch : view_.launches)
    if (launch.run_time) launch.run_time->advance(time);
}

bool Reader::is_outdated(const Log& log) const { return layout::read(log.waits_ended) != waits_ended_before_; }

void Reader::note_progress() {
  for (Launch& launch : view_.launches) launch.run_time->without_progress = {};
}

}  // namespace warpdog::interposer
