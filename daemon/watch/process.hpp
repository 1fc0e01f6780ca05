// Another process, held by a pidfd so that its id cannot come to mean a different one.
#pragma once

#include <filesystem>

#include <warpdog/detail/descriptor.hpp>

namespace warpdog {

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
  struct Stat {
    std::string name;
    char state = 0;
    pid_t parent = 0;
    std::string started;
  };

  // Its command line and environment are not read, since that would block on the locks of a hung process.
  [[nodiscard]] Stat read_stat() const;

  pid_t id_;
  detail::descriptor handle_;
  bool has_no_pidfds_;
  Stat first_ = read_stat();
  std::filesystem::path directory_;
};

}  // namespace warpdog
