#include "tools/cli/child.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>

namespace warpdog {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

bool is_pending(int signal) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, signal) != 0;
}

bool asks_to_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT || signal == SIGKILL ||
         signal == SIGALRM;
}

pid_t start_command(const std::vector<std::string>& command, const SpawnOptions& options) {
  try {
    return spawn(command, options);
  } catch (const std::system_error& failure) {
    throw Failure(failure.code().value() == ENOENT ? exit_not_found : exit_cannot_run,
                  fmt::format("cannot run {}: {}", command.front(), failure.code().message()));
  }
}

Child::Child(boost::asio::io_context& io, const std::vector<std::string>& command, const Keeper& keeper,
             std::function<void(bool)> before_ending)
    : io_(io), keeper_(keeper), before_ending_(std::move(before_ending)), signals_(io) {
  // With SIGPIPE among them, a closed stderr cannot keep a stall from being ended.
  sigset_t taken;
  sigfillset(&taken);
  SpawnOptions as_inherited;
  sigprocmask(SIG_BLOCK, &taken, &as_inherited.blocked_signals);
  signals_.assign(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
  // If it is ignored, the exit status is lost.
  as_inherited.ignores_sigchld = std::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  id_ = start_command(command, as_inherited);
  await_signal();
}

void Child::await_signal() {
  signals_.async_wait(boost::asio::posix::stream_descriptor::wait_read, [this](boost::system::error_code cancelled) {
    if (cancelled) return;
    for (signalfd_siginfo info{}; read(signals_.native_handle(), &info, sizeof info) > 0;)
      if (info.ssi_signo != SIGCHLD && static_cast<pid_t>(info.ssi_pid) != getpid())
        pass_on(static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid));
    stop_with_command();
    if (waitpid(id_, &status_, WNOHANG) == id_)
      io_.stop();
    else
      await_signal();
  });
}

void Child::pass_on(int signal, pid_t sender) {
  const bool stops = signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
  if (stops || signal == SIGCONT) stop_signal_ = stops ? signal : 0;
  // What was sent to the whole group, as a terminal sends its keys, the command has already.
  const bool has_it = keeper_.has_got(signal) && getpgid(id_) == getpgrp();
  if (asks_to_end(signal) && sender != id_) before_ending_(has_it);
  const bool is_owed = signal == SIGCONT && std::exchange(owes_sigcont_, false);
  if ((has_it && !is_owed) || (stops && is_pending(SIGCONT))) return;
  // A program may tell its parent that it is ready.
  kill(sender == id_ ? getppid() : id_, signal);
  owes_sigcont_ |= stops;
}

// A shell waits for this process to stop. One that somebody stops all by itself will be continued by itself too.
void Child::stop_with_command() {
  siginfo_t stopped{};
  if (stop_signal_ == 0 || waitid(P_PID, static_cast<id_t>(id_), &stopped, WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
      stopped.si_pid == 0 || is_pending(SIGCONT))
    return;
  const int signal = std::exchange(stop_signal_, 0);
  const sigset_t just_it = set_of({signal});
  std::raise(signal);
  sigprocmask(SIG_UNBLOCK, &just_it, nullptr);
  sigprocmask(SIG_BLOCK, &just_it, nullptr);
}

int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const int signal = WTERMSIG(status);
  const rlimit no_core{0, 0};
  const sigset_t just_it = set_of({signal});
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &just_it, nullptr);
  std::raise(signal);
  // The first process of a container is immune to it.
  return 128 + signal;
}

}  // namespace warpdog
