// Another process, held by a pidfd so that its id cannot come to mean a different one.
#pragma once

#include <optional>
#include <string>

#include <warpdog/detail/board_file.hpp>

#include "instrumentation/snapshot.hpp"

namespace warpdog {

class Process {
 public:
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }
  // By a signal or a debugger.
  [[nodiscard]] bool is_stopped() const;
  void kill() const;
  // A line of its source, with a relative path taken from its working directory.
  [[nodiscard]] std::optional<std::string> source_line(const Site& site) const;

 private:
  pid_t id_;
  detail::descriptor handle_;
  bool has_no_pidfds_;
};

}  // namespace warpdog
