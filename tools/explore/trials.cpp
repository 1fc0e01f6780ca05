#include "tools/explore/trials.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include "tools/cli/child.hpp"

namespace warpdog {
namespace {

// In a process group of its own, so that all its children can be ended with it.
pid_t spawn_quietly(const std::vector<std::string>& command) {
  const detail::descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  return start_command(
      command, {.descriptors = {{STDIN_FILENO, null.get()}, {STDOUT_FILENO, null.get()}, {STDERR_FILENO, null.get()}},
                .has_own_group = true});
}

// It stays a zombie, so that its id and its group's are not reused.
bool has_ended(pid_t id) {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(id), &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == id;
}

}  // namespace

Trials::Trials(std::vector<std::string> command, std::size_t at_once)
    : command_(std::move(command)), at_once_(at_once) {
  signals_.add(SIGHUP);
  await_signal();
}

Trials::~Trials() {
  for (const Run& run : runs_)
    if (run.id != 0) kill(-run.id, SIGKILL);
}

void Trials::await_signal() {
  signals_.async_wait([this](boost::system::error_code cancelled, int signal) {
    if (cancelled) return;
    is_interrupted_ |= signal != SIGCHLD;
    await_signal();
  });
}

void Trials::start(std::size_t number, const Schedule& schedule) {
  Run& run = runs_.emplace_back();
  run.number = run.trial.number = number;
  run.trial.schedule = schedule;
  const std::string socket = private_socket();
  run.watchdog.emplace(io_, socket, policy, ReportSink{[&run](Report& report, const Report* before) {
                         if (before != nullptr) run.trial.report = {};
                         // The search itself ends the runs that it no longer needs.
                         if (run.trial.is_unfinished || report.findings.front().action != Action::interrupted)
                           merge(run.trial.report, report);
                         if (run.trial.has_hung()) kill(-run.id, SIGKILL);
                       }});
  setenv(layout::socket_variable, socket.c_str(), 1);
  setenv(layout::schedule_variable, text_of(schedule).c_str(), 1);
  run.id = spawn_quietly(command_);
}

void Trials::end(Run& run) {
  if (run.trial.is_unfinished && run.watchdog)
    for (const Status& status : run.watchdog->statuses())
      if (!status.kernels.empty()) run.trial.last_kernel = status.kernels.front().name;
  kill(-run.id, SIGKILL);
  if (run.watchdog) run.trial.totals = run.watchdog->finish();
  waitpid(run.id, &run.trial.status, 0);
  run.trial.took = Clock::now() - run.started;
}

std::optional<Trial> Trials::find(std::size_t count, const Plan& plan, const Judge& is_wanted) {
  std::optional<Trial> found;
  for (std::size_t next = 0; (next < count && !is_cut_off()) || !runs_.empty();) {
    for (; next < count && runs_.size() < at_once_ && !is_cut_off(); ++next) start(next, plan(next));
    // Once a failure is in hand, an earlier one is not worth the grace.
    const auto limit = [&] { return found ? deadline : last_moment(); };
    if (!runs_.empty()) io_.run_one_until(limit());
    // Ending a run handles other events too, so the list is gone over until none has ended.
    const auto is_over = [&](const Run& run) {
      return run.number >= count || is_interrupted_ || Clock::now() >= limit() || has_ended(run.id);
    };
    for (auto run = runs_.begin(); (run = std::ranges::find_if(runs_, is_over)) != runs_.end(); runs_.erase(run)) {
      const bool is_needed = run->number < count, has_finished = has_ended(run->id);
      run->trial.is_unfinished = is_needed && !has_finished && grace && !found && !is_interrupted_;
      const bool counts = is_needed && (has_finished || run->trial.is_unfinished);
      end(*run);
      if (!counts || !is_wanted(run->trial)) continue;
      count = run->number;
      found = std::move(run->trial);
    }
  }
  return found;
}

std::optional<Trial> Trials::run(const Schedule& schedule) {
  return find(
      1, [&](std::size_t /*number*/) { return schedule; }, [](const Trial& /*any*/) { return true; });
}

}  // namespace warpdog
