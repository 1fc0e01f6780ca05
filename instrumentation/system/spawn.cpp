#include "instrumentation/system/spawn.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <system_error>

#include "instrumentation/system/files.hpp"

namespace warpdog {
namespace {

int must(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

}  // namespace

// Not posix_spawn, which can neither make a child ignore a signal nor run a script that has no #! line.
pid_t spawn(std::vector<std::string> command, const SpawnOptions& options) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC));
  const detail::descriptor errors(ends[0]);
  detail::descriptor childs_end(ends[1]);
  int error = 0;
  const pid_t id = must(fork());
  if (id == 0) {
    if (options.has_own_group) setpgid(0, 0);
    for (const auto& [its, ours] : options.descriptors) its == ours ? fcntl(its, F_SETFD, 0) : dup2(ours, its);
    std::signal(SIGCHLD, options.ignores_sigchld ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &options.blocked_signals, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(write(childs_end.get(), &error, sizeof error) > 0 ? 0 : 1);
  }
  childs_end = detail::descriptor();
  if (TEMP_FAILURE_RETRY(read(errors.get(), &error, sizeof error)) <= 0) return id;
  waitpid(id, nullptr, 0);
  throw std::system_error(error, std::generic_category());
}

Captured capture(std::vector<std::string> command, std::string_view input) {
  const MemoryFile in, out, err;
  std::ofstream(in.path) << input;
  const pid_t id = spawn(std::move(command), {.descriptors = {{STDIN_FILENO, in.file.get()},
                                                              {STDOUT_FILENO, out.file.get()},
                                                              {STDERR_FILENO, err.file.get()}}});
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(id, &status, 0));
  return {status, out.contents(), err.contents()};
}

}  // namespace warpdog
