#include "daemon/process.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>

namespace warpdog {

Process::Process(pid_t id)
    : id_(id), handle_(static_cast<int>(syscall(SYS_pidfd_open, id, 0))), has_no_pidfds_(!handle_ && errno != ESRCH) {
  std::error_code gone;
  directory_ = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", id), gone);
}

bool Process::is_stopped() const {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", id_)), status, '\0');
  // The state follows the program's name, which may hold anything.
  const std::string_view rest = std::string_view(status).substr(std::min(status.size(), status.rfind(')')));
  return rest.starts_with(") T") || rest.starts_with(") t");
}

void Process::kill() const {
  if (handle_)
    syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, nullptr, 0);
  else if (has_no_pidfds_ && id_ > 0)  // as in the sandboxes of many GPU clouds
    ::kill(id_, SIGKILL);
}

}  // namespace warpdog
