#include "daemon/watch/sources/board_source.hpp"

#include <fmt/core.h>

#include "daemon/watch/sources/sealed.hpp"
#include "instrumentation/board/sync_usage.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

// A wait that has lasted this long without a proof is looked at less often.
constexpr Duration lasting_wait = 100ms, rest_between_rounds = 10ms;
// When the last waiter leaves, nobody is left to finish the round that would say so.
constexpr Duration view_expiry = 200ms;

layout::board& current(layout::board& board) {
  if (board.magic != layout::board_magic || board.version != layout::board_version)
    throw std::runtime_error(
        fmt::format("its board is not of version {}: rebuild it with this warpdog's headers", layout::board_version));
  return board;
}

std::vector<KernelStatus> kernels_with_waiters(const DeviceView& view) {
  std::map<std::size_t, std::pair<Ranges, Duration>> waiting;
  for (const BoardWait& wait : view.waits) {
    auto& [blocks, longest] = waiting[wait.launch];
    blocks += blocks_of(wait.waiters);
    longest = std::max(longest, wait.time.waited);
  }
  std::vector<KernelStatus> kernels;
  for (const auto& [index, waits] : waiting) {
    const Launch& launch = view.launches[index];
    const std::size_t waiters = count(waits.first);
    kernels.push_back({launch.name, launch.grid, static_cast<Index>(waits.second / 1ms),
                       std::max(launch.running.size(), waiters) - waiters, waiters, count(launch.exited),
                       count(launch.not_started)});
  }
  return kernels;
}

}  // namespace

BoardSource::BoardSource(detail::descriptor board)
    : file_(sealed(std::move(board), sizeof(layout::board), "board")), reader_(current(file_.board())) {}

bool BoardSource::poll(Duration elapsed, bool job_is_stopped) {
  since_view_ += elapsed;
  std::optional<DeviceView> view = reader_.step(job_is_stopped ? 0ns : elapsed);
  if (!view && (since_view_ <= view_expiry || !reader_.is_outdated())) return false;
  since_view_ = {};
  const bool had_waiters = !std::exchange(views_, {}).empty();
  if (!view || view->waits.empty()) return had_waiters;
  if (std::ranges::any_of(view->waits, [](const BoardWait& wait) { return wait.time.waited > lasting_wait; }))
    reader_.rest(rest_between_rounds);
  views_.push_back(std::move(*view));
  return true;
}

void BoardSource::describe(Status& status) {
  const board::Pace pace = meter_.measure(file_.board());
  status.beating += pace.beating;
  status.steps_per_second = std::max(status.steps_per_second, pace.steps_per_second);
  if (pace.beating != 0) status.raise_to(State::running);
  if (views_.empty()) return;
  const std::vector<KernelStatus> kernels = kernels_with_waiters(views_.front());
  status.kernels.insert(status.kernels.begin(), kernels.begin(), kernels.end());
  status.raise_to(State::waiting);
}

void BoardSource::cancel(const std::set<Index>& watches, const std::string& reason) {
  reader_.cancel(watches, reason);
  views_.clear();
}

void BoardSource::finish() {
  if (reader_.is_outdated()) views_.clear();
  views_.push_back(board::read_sync_usage(file_.board()));
}

}  // namespace warpdog
