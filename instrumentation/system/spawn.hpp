// Starts other programs.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <string>
#include <vector>

namespace warpdog {

struct SpawnOptions {
  std::map<int, int> descriptors;  // the child's, and the one of this process that it is to be
  bool has_own_group = false;      // so that it can be ended with all its children
  sigset_t blocked_signals{};
  bool ignores_sigchld = false;
};

// Looks for the program in PATH, and returns the process's id. Throws std::system_error if it cannot be run.
pid_t spawn(std::vector<std::string> command, const SpawnOptions& options = {});

struct Captured {
  int status = 0;  // as waitpid gives it
  std::string out, err;
};

// Runs a command to its end, with `input` as its standard input, which it may also open as /dev/stdin.
Captured capture(std::vector<std::string> command, std::string_view input = {});

}  // namespace warpdog
