// Another process, held by a pidfd so that its id cannot come to mean a different one.
#pragma once

#include <filesystem>
#include <optional>

#include <warpdog/detail/descriptor.hpp>

namespace warpdog {

struct ProcessStat {
  std::string name;
  char state = 0;
  pid_t parent = 0;
  std::uint64_t started = 0;  // in ticks since the machine has
};

// Empty if it has gone. It has no command line or environment, since that blocks on the locks of a hung
// process.
ProcessStat stat_of(pid_t process);
// Without those of the CUDA driver and of warpdog.
std::size_t own_threads_of(pid_t process);
// Whether it has opened a device through which others can write to a GPU's memory.
bool may_use_rdma(pid_t process);

struct LoadedDriver {
  std::string file;  // empty if it has loaded none
  bool has_interposer = false;
};

// These two do block on those locks.
LoadedDriver driver_of(pid_t process);
// As it was when the process started.
std::optional<std::string> variable_of(pid_t process, const std::string& name);

class Process {
 public:
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }
  // By a signal or a debugger.
  [[nodiscard]] bool is_stopped() const;
  void kill() const;

  // As they were when it was first seen.
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }
  [[nodiscard]] const std::string& name() const { return first_.name; }
  [[nodiscard]] pid_t parent() const { return first_.parent; }

 private:
  pid_t id_;
  detail::descriptor handle_;
  bool has_no_pidfds_;
  ProcessStat first_ = stat_of(id_);
  std::filesystem::path directory_;
};

}  // namespace warpdog
