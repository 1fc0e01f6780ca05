#include "tools/cli/run.hpp"

#include <fmt/core.h>

#include <iostream>

#include <warpdog/layout/schedule.hpp>

#include "daemon/report/wording/phrases.hpp"
#include "daemon/watch/lost_watch.hpp"
#include "daemon/watch/watchdog.hpp"
#include "tools/cli/child.hpp"
#include "tools/cli/driver_hook.hpp"
#include "tools/cli/exit_codes.hpp"
#include "tools/cli/findings.hpp"

namespace warpdog {
namespace {

// Another thread calls it, and the logger is only the first one's.
void tell_of_lost_watch(pid_t process, const std::string& driver) {
  std::cerr << fmt::format(
      "warpdog: process {} has loaded {} past warpdog, so only its use of warpdog's primitives is watched; that "
      "comes of an RPATH, a full path, or a change to the front of LD_LIBRARY_PATH\n",
      process, printable(driver));
}

// Returns the command's wait status.
int watch(const RunOptions& options, Findings& findings) {
  const std::string socket = private_socket();
  setenv(layout::socket_variable, socket.c_str(), 1);
  if (options.schedule) setenv(layout::schedule_variable, options.schedule->c_str(), 1);
  if (options.jitter) setenv(layout::jitter_variable, std::to_string(*options.jitter).c_str(), 1);
  std::optional<DriverHook> hook;
  if (options.logs_launches)
    for (const auto& [name, value] : hook.emplace().variables(options.dump)) setenv(name.c_str(), value.c_str(), 1);

  boost::asio::io_context io;
  Watchdog watchdog(io, socket, options.policy, findings.sink());
  Child child(io, options.command);
  std::optional<LostWatchFinder> finder;
  if (options.logs_launches) finder.emplace(child.id(), tell_of_lost_watch);
  io.run();
  watchdog.finish();
  return child.status();
}

}  // namespace

int run(const RunOptions& options) {
  Findings findings(options);
  const int status = watch(options, findings);
  findings.finish(status == 0);
  return findings.fails_the_run() ? exit_stalled : end_like(status);
}

}  // namespace warpdog
