// Another process, held by a pidfd so that its id cannot come to mean a different one.
#pragma once

#include <filesystem>

#include <warpdog/detail/board_file.hpp>

namespace warpdog {

class Process {
 public:
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }
  // By a signal or a debugger.
  [[nodiscard]] bool is_stopped() const;
  void kill() const;
  // Its working directory when it was first seen.
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }

 private:
  pid_t id_;
  detail::descriptor handle_;
  bool has_no_pidfds_;
  std::filesystem::path directory_;
};

}  // namespace warpdog
