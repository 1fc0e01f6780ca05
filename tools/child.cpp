#include "tools/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <warpdog/detail/descriptor.hpp>

namespace warpdog {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

int must(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  return result;
}

}  // namespace

Failure cannot_run(const std::string& program, int error) {
  return {error == ENOENT ? exit_not_found : exit_cannot_run,
          fmt::format("cannot run {}: {}", program, std::generic_category().message(error))};
}

Child::Child(boost::asio::io_context& io, std::vector<std::string> command) : io_(io), signals_(io) {
  // SIGPIPE is among them so that a closed stderr cannot keep a stall from being ended.
  const sigset_t taken = set_of({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE});
  sigset_t inherited;
  sigprocmask(SIG_BLOCK, &taken, &inherited);
  signals_.assign(must(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK)));
  // If it is ignored, the exit status is lost.
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);

  const std::vector<char*> arguments = arguments_of(command);
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC));
  const detail::descriptor errors(ends[0]);
  int error = 0;
  id_ = must(fork());
  if (id_ == 0) {
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &inherited, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(write(ends[1], &error, sizeof error) > 0 ? 0 : exit_cannot_run);
  }
  close(ends[1]);
  if (read(errors.get(), &error, sizeof error) > 0) throw cannot_run(command[0], error);
  await_signal();
}

void Child::await_signal() {
  signals_.async_wait(boost::asio::posix::stream_descriptor::wait_read, [this](boost::system::error_code cancelled) {
    if (cancelled) return;
    for (signalfd_siginfo info{}; read(signals_.native_handle(), &info, sizeof info) > 0;) {
      const auto signal = static_cast<int>(info.ssi_signo);
      // The terminal sends its keys' signals to the whole foreground group, so the command has them already.
      const bool from_keyboard = info.ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
      if (signal != SIGCHLD && signal != SIGPIPE && !from_keyboard) kill(id_, signal);
    }
    if (waitpid(id_, &status_, WNOHANG) == id_)
      io_.stop();
    else
      await_signal();
  });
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
