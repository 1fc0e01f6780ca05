#include "daemon/watch/process.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>
#include <sstream>

namespace warpdog {

Process::Process(pid_t id)
    : id_(id), handle_(static_cast<int>(syscall(SYS_pidfd_open, id, 0))), has_no_pidfds_(!handle_ && errno != ESRCH) {
  std::error_code gone;
  directory_ = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", id), gone);
}

Process::Stat Process::read_stat() const {
  constexpr int parent_field = 4, start_field = 22;
  std::string text;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", id_)), text, '\0');
  // The program's name may hold anything.
  const std::size_t open = text.find('('), close = text.rfind(')');
  if (close == std::string::npos) return {};
  Stat stat{text.substr(open + 1, close - open - 1)};
  std::istringstream fields(text.substr(close + 1));
  fields >> stat.state >> stat.parent;
  for (int field = parent_field; field < start_field; ++field) fields >> stat.started;
  return stat;
}

bool Process::is_stopped() const { return std::tolower(read_stat().state) == 't'; }

void Process::kill() const {
  if (handle_)
    syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, nullptr, 0);
  else if (has_no_pidfds_ && id_ > 0 &&
           read_stat().started == first_.started)  // as in the sandboxes of many GPU clouds
    ::kill(id_, SIGKILL);
}

}  // namespace warpdog
