#include "daemon/watch/process.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "instrumentation/system/files.hpp"
#include "instrumentation/system/threads.hpp"

namespace warpdog {

Process::Process(pid_t id)
    : id_(id), handle_(static_cast<int>(syscall(SYS_pidfd_open, id, 0))), has_no_pidfds_(!handle_ && errno != ESRCH) {
  std::error_code gone;
  directory_ = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", id), gone);
}

ProcessStat stat_of(pid_t process) {
  constexpr int parent_field = 4, start_field = 22;
  std::string text;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), text, '\0');
  // The program's name may hold anything.
  const std::size_t open = text.find('('), close = text.rfind(')');
  if (close == std::string::npos) return {};
  ProcessStat stat{text.substr(open + 1, close - open - 1)};
  std::istringstream fields(text.substr(close + 1));
  fields >> stat.state >> stat.parent;
  std::string skipped;
  for (int field = parent_field + 1; field < start_field; ++field) fields >> skipped;
  fields >> stat.started;
  return stat;
}

std::size_t own_threads_of(pid_t process) {
  // A thread has the name of the one that has started it, until it is given another.
  const std::string program = stat_of(process).name;
  std::size_t threads = 0;
  for (const std::filesystem::path& task : entries_of(fmt::format("/proc/{}/task", process))) {
    std::string name;
    std::getline(std::ifstream(task / "comm"), name);
    if (name == program || !is_helper_thread(name)) ++threads;
  }
  return threads;
}

bool may_use_rdma(pid_t process) {
  return std::ranges::any_of(entries_of(fmt::format("/proc/{}/fd", process)), [](const std::filesystem::path& link) {
    std::error_code gone;
    const std::string file = std::filesystem::read_symlink(link, gone);
    return file.starts_with("/dev/infiniband/") || file.starts_with("/dev/gdrdrv") ||
           file.starts_with("/dev/nvidia-fs") || file.starts_with("/dev/cxi");
  });
}

LoadedDriver driver_of(pid_t process) {
  LoadedDriver loaded;
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/warpdog/libcuda.so") != std::string::npos)
      loaded.has_interposer = true;
    else if (line.find("/libcuda.so") != std::string::npos)
      loaded.file = line.substr(line.find('/'));
  }
  return loaded;
}

std::optional<std::string> variable_of(pid_t process, const std::string& name) {
  std::ifstream variables(fmt::format("/proc/{}/environ", process));
  for (std::string variable; std::getline(variables, variable, '\0');)
    if (variable.starts_with(name + "=")) return variable.substr(name.size() + 1);
  return std::nullopt;
}

bool Process::is_stopped() const { return std::tolower(stat_of(id_).state) == 't'; }

void Process::kill() const {
  if (handle_)
    syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, nullptr, 0);
  else if (has_no_pidfds_ && id_ > 0 &&
           stat_of(id_).started == first_.started)  // as in the sandboxes of many GPU clouds
    ::kill(id_, SIGKILL);
}

}  // namespace warpdog
