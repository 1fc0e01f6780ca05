#include "tools/cli/run.hpp"

#include <spdlog/spdlog.h>
#include <sys/wait.h>

#include <iostream>

#include <warpdog/layout/schedule.hpp>

#include "daemon/report/wording/phrases.hpp"
#include "daemon/watch/lost_watch.hpp"
#include "instrumentation/system/environment.hpp"
#include "tools/cli/ask.hpp"
#include "tools/cli/child.hpp"
#include "tools/cli/driver_hook.hpp"
#include "tools/cli/exit_codes.hpp"
#include "tools/cli/findings.hpp"
#include "tools/cli/leftovers.hpp"

namespace warpdog {
namespace {

// Another thread calls it, and the logger is only the first one's.
void tell_of_lost_watch(pid_t process, const std::string& driver) {
  std::cerr << fmt::format(
      "warpdog: process {} has loaded {} past warpdog, so only its use of warpdog's primitives is watched; that comes "
      "of an RPATH, a full path, or a change to the front of LD_LIBRARY_PATH\n",
      process, printable(driver));
}

// In the keeper. The programs find it by themselves, and the files that the options name stay as they were left.
void take_over(RunOptions options, const std::string& socket, Keeper::Occasion occasion) {
  // The socket of a process that has been killed may outlast its other files by a moment.
  for (int waited = 0; waited < 1000 && detail::connect_to(socket); ++waited) usleep(5000);
  options.outputs.clear();
  options.policy.evidence_directory.clear();
  options.hand_over_to.clear();
  Findings findings(options);
  boost::asio::io_context io;
  Watchdog watchdog(io, socket, options.policy, findings.sink(),
                    occasion == Keeper::Occasion::killed ? Watchdog::Serves::one_job : Watchdog::Serves::anybody);
  watch_to_the_end(io, watchdog, socket);
  watchdog.finish();
  findings.finish(true);
}

struct Ending {
  int status = 0;  // the command's, as waitpid gives it
  bool has_leftovers = false;
};

Ending watch(const RunOptions& options, const std::string& socket, const Keeper& keeper, Findings& findings) {
  boost::asio::io_context io;
  Watchdog watchdog(io, socket, options.policy, findings.sink());
  bool is_interrupted = false;
  Child child(io, options.command, keeper, [&](bool has_the_signal) {
    is_interrupted = true;
    watchdog.interrupt(has_the_signal);
  });
  std::optional<LostWatchFinder> finder;
  if (options.logs_launches) finder.emplace(child.id(), tell_of_lost_watch);
  io.run();
  if (WIFSIGNALED(child.status()) && asks_to_end(WTERMSIG(child.status())) && !std::exchange(is_interrupted, true))
    watchdog.interrupt(true);
  const bool has_leftovers = linger(io, watchdog, socket, options.policy);
  if (has_leftovers && !watchdog.statuses().empty())
    spdlog::info("process {} outlives the command; it stays watched, and reports on it go to the store",
                 watchdog.statuses().front().process);
  watchdog.finish();
  if (Report idle = watchdog.idle_hosts();
      is_interrupted && child.status() != 0 && !idle.notes.empty() && findings.all().findings.empty())
    findings.add(std::move(idle));
  return {child.status(), has_leftovers};
}

// Returns the command's wait status.
int run_command(const RunOptions& options, Findings& findings) {
  const std::string socket = private_socket();
  setenv(layout::socket_variable, socket.c_str(), 1);
  if (options.schedule) setenv(layout::schedule_variable, options.schedule->c_str(), 1);
  if (options.jitter) setenv(layout::jitter_variable, std::to_string(*options.jitter).c_str(), 1);
  std::optional<DriverHook> hook;
  if (options.logs_launches)
    for (const auto& [name, value] : hook.emplace().variables(options.dump)) setenv(name.c_str(), value.c_str(), 1);

  Keeper keeper([&](Keeper::Occasion occasion) {
    take_over(options, socket, occasion);
    hook.reset();
  });
  const auto [status, has_leftovers] = watch(options, socket, keeper, findings);
  if (has_leftovers) keeper.hand_over();
  if (has_leftovers && hook) hook->leave_to_a_fork();
  return status;
}

}  // namespace

int set_timeouts(const TimeoutOptions& options) {
  if (!ask(layout::chosen_socket(), layout::timeouts_request, options.stall + " " + options.kernel))
    throw std::runtime_error("this process is not under `warpdog run`");
  return 0;
}

int run(const RunOptions& options) {
  const std::string outer = environment(layout::socket_variable);
  Findings findings(options);
  const int status = run_command(options, findings);
  findings.finish(status == 0);
  if (const Report all = findings.all(); !all.findings.empty()) pass_up(outer, all);
  return findings.fails_the_run() ? exit_stalled : end_like(status);
}

}  // namespace warpdog
