#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <fstream>
#include <sstream>

#include <warpdog/detail/descriptor.hpp>

#include "instrumentation/arguments.hpp"
#include "instrumentation/dump/listing.hpp"
#include "instrumentation/environment.hpp"

#include <sys/mman.h>

namespace warpdog::dump {
namespace {

// It has a name that other processes can open, and leaves nothing behind however this one ends.
struct MemoryFile {
  detail::descriptor file{memfd_create("warpdog", 0)};
  std::string path = fmt::format("/proc/self/fd/{}", file.get());
};

}  // namespace

std::string find_nvdisasm() {
  std::istringstream directories(
      fmt::format("{}:{}/bin:/usr/local/cuda/bin", environment("PATH"), environment("CUDA_HOME")));
  for (std::string directory; std::getline(directories, directory, ':');)
    if (std::string program = directory + "/nvdisasm"; access(program.c_str(), X_OK) == 0) return program;
  return "nvdisasm";
}

Listing disassemble(const std::string& nvdisasm, Bytes image, const std::vector<std::size_t>& symbols) {
  const MemoryFile input, output;
  std::ofstream(input.path) << std::string_view(image.data(), image.size());
  std::vector<std::string> words = {"timeout", "-s",  "KILL", "60",   nvdisasm,
                                    "-c",      "-gi", "-ndf", "-fun", fmt::format("{}", fmt::join(symbols, ",")),
                                    input.path};
  const std::vector<char*> arguments = arguments_of(words);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.file.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int status = -1;
  if (posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0) waitpid(child, &status, 0);
  posix_spawn_file_actions_destroy(&actions);

  if (WIFEXITED(status) && WEXITSTATUS(status) >= 126 && WEXITSTATUS(status) <= 127)
    throw std::runtime_error(
        fmt::format("{} cannot be run: install the CUDA Toolkit, or name it with --nvdisasm", nvdisasm));
  if (status != 0) throw std::runtime_error("nvdisasm cannot read the code: it may be older than the program's CUDA");
  std::ostringstream text;
  text << std::ifstream(output.path).rdbuf();
  return parse_listing(text.str());
}

}  // namespace warpdog::dump
