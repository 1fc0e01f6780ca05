#include "tools/cli/keeper.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "instrumentation/system/files.hpp"

namespace warpdog {
namespace {

// Any other message is the number of a signal.
constexpr int take_over_now = -1;

// A `pkill warpdog` that reached both processes would look like a signal to the group.
void take_another_name() {
  constexpr std::string_view name = "wd-keeper";
  std::string command_line;
  std::getline(std::ifstream("/proc/self/cmdline"), command_line, static_cast<char>(EOF));
  std::memset(program_invocation_name, 0, command_line.size());
  if (command_line.size() > name.size()) name.copy(program_invocation_name, name.size());
  prctl(PR_SET_NAME, std::string(name).c_str());
}

Keeper::Occasion answer_until_needed(int socket) {
  for (int signal = 0; recv(socket, &signal, sizeof signal, 0) == sizeof signal;) {
    if (signal == take_over_now) return Keeper::Occasion::handed_over;
    // The members of a group get a signal one after the other.
    constexpr timespec moment = {0, 20'000'000};
    sigset_t just_it;
    sigemptyset(&just_it);
    sigaddset(&just_it, signal);
    const bool has_got_it = sigtimedwait(&just_it, nullptr, &moment) == signal;
    send(socket, &has_got_it, sizeof has_got_it, MSG_NOSIGNAL);
  }
  return Keeper::Occasion::killed;
}

// Whoever reads the command's output waits until nobody has it open.
void let_go_of_inherited_files(bool keeps_stderr) {
  const detail::descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const std::filesystem::path& entry : entries_of("/proc/self/fd"))
    if (const int fd = std::stoi(entry.filename()); fcntl(fd, F_GETFD) == 0 && (fd != STDERR_FILENO || !keeps_stderr))
      dup2(nothing.get(), fd);
}

}  // namespace

Keeper::Keeper(const std::function<void(Occasion)>& take_over) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  socket_ = detail::descriptor(ends[0]);
  const detail::descriptor its_end(ends[1]);
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  if ((id_ = fork()) == 0) {
    socket_ = detail::descriptor();
    take_another_name();
    const Occasion occasion = answer_until_needed(its_end.get());
    let_go_of_inherited_files(occasion == Occasion::killed);
    // From here on only SIGTERM is meant for it, and not one that has come before.
    std::signal(SIGTERM, SIG_IGN);
    std::signal(SIGTERM, SIG_DFL);
    sigdelset(&all, SIGTERM);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    try {
      take_over(occasion);
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

Keeper::~Keeper() {
  if (id_ <= 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool Keeper::has_got(int signal) const {
  constexpr int patience_ms = 1000;
  bool answer = false;
  // One that came too late for an earlier question.
  while (recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) continue;
  pollfd event{socket_.get(), POLLIN, 0};
  return send(socket_.get(), &signal, sizeof signal, MSG_NOSIGNAL) > 0 && poll(&event, 1, patience_ms) == 1 &&
         recv(socket_.get(), &answer, sizeof answer, 0) > 0 && answer;
}

void Keeper::hand_over() {
  send(socket_.get(), &take_over_now, sizeof take_over_now, MSG_NOSIGNAL);
  id_ = 0;
}

}  // namespace warpdog
