// The command that `warpdog run` starts. It gets warpdog's input, output and signals.
#pragma once

#include <string>
#include <vector>

#include "daemon/watch/asio.hpp"
#include "instrumentation/system/spawn.hpp"
#include "tools/cli/exit_codes.hpp"
#include "tools/cli/keeper.hpp"

namespace warpdog {

// As `spawn`, but it throws a Failure with the exit code that a shell would give.
pid_t start_command(const std::vector<std::string>& command, const SpawnOptions& options);

// Whether it has come to this process, which blocks it, and has not been taken yet.
bool is_pending(int signal);

// Whether it is one by which people and launchers end a job.
bool asks_to_end(int signal);

class Child {
 public:
  // Throws Failure if the command cannot start. Stops `io` when it has ended.
  // `before_ending` is called before a signal that asks it to end is passed on, with whether the command has it
  // already.
  Child(boost::asio::io_context& io, const std::vector<std::string>& command, const Keeper& keeper,
        std::function<void(bool)> before_ending);

  [[nodiscard]] pid_t id() const { return id_; }
  // As waitpid gives it, once it has ended.
  [[nodiscard]] int status() const { return status_; }

 private:
  void await_signal();
  void pass_on(int signal, pid_t sender);
  void stop_with_command();

  boost::asio::io_context& io_;
  const Keeper& keeper_;
  std::function<void(bool)> before_ending_;
  boost::asio::posix::stream_descriptor signals_;
  pid_t id_ = 0;
  int status_ = 0;
  int stop_signal_ = 0;  // that has come since the last SIGCONT
  bool owes_sigcont_ = false;
};

// The exit code in a wait status. If it holds a signal instead, the same signal ends this process.
int end_like(int status);

}  // namespace warpdog
