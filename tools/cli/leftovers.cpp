#include "tools/cli/leftovers.hpp"

#include <csignal>

#include <warpdog/detail/parse.hpp>

#include "instrumentation/system/files.hpp"
#include "tools/cli/child.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// As early as can be, since the keeper is younger than the process that it is forked from.
const std::uint64_t started_at = stat_of(getpid()).started;

// An orphan has no parent to be known by, but it still has the socket's name.
std::vector<pid_t> leftovers_of(const std::string& socket, const std::vector<Status>& watched) {
  std::vector<pid_t> found;
  std::ranges::transform(watched, std::back_inserter(found), &Status::process);
  for (const std::filesystem::path& entry : entries_of("/proc")) {
    const auto id = detail::parse_number<pid_t>(entry.filename().string(), 1);
    if (!id || std::ranges::count(found, *id) != 0) continue;
    const ProcessStat stat = stat_of(*id);
    if (stat.started >= started_at && stat.parent != getpid() && stat.name != "warpdog-sampler" &&
        variable_of(*id, layout::socket_variable) == socket)
      found.push_back(*id);
  }
  return found;
}

bool is_asked_to_end() { return is_pending(SIGINT) || is_pending(SIGTERM) || is_pending(SIGHUP); }

Duration patience_with(const std::vector<pid_t>& leftovers, const std::vector<Status>& watched, const Policy& policy) {
  constexpr Duration to_start = 1s, to_launch = 3s, to_be_sampled = 10s, longest = 60s;
  const auto any_is = [&](State state) { return std::ranges::count(watched, state, &Status::state) != 0; };
  if (any_is(State::suspect) || any_is(State::stalled))
    return std::min(policy.first_stall_limit() + to_be_sampled, longest);
  if (any_is(State::running) || any_is(State::waiting)) return to_be_sampled;
  const auto has_driver = [](pid_t process) { return !driver_of(process).file.empty(); };
  return !watched.empty() || std::ranges::any_of(leftovers, has_driver) ? to_launch : to_start;
}

}  // namespace

bool linger(boost::asio::io_context& io, Watchdog& watchdog, const std::string& socket, const Policy& policy) {
  io.restart();
  io.poll();
  for (const Clock::time_point since = Clock::now();; io.run_for(20ms)) {
    const std::vector<Status> watched = watchdog.statuses();
    const std::vector<pid_t> leftovers = leftovers_of(socket, watched);
    if (leftovers.empty()) return false;
    if (is_asked_to_end() || Clock::now() - since >= patience_with(leftovers, watched, policy)) return true;
  }
}

void watch_to_the_end(boost::asio::io_context& io, Watchdog& watchdog, const std::string& socket) {
  for (Clock::time_point last_used = Clock::now(); Clock::now() - last_used < 10min; io.run_for(500ms)) {
    const std::vector<Status> watched = watchdog.statuses();
    if (!watched.empty())
      last_used = Clock::now();
    else if (leftovers_of(socket, watched).empty())
      return;
  }
}

}  // namespace warpdog
