#include "instrumentation/system/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "instrumentation/system/environment.hpp"

namespace warpdog {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view verb, const fs::path& path, std::string_view cause) {
  throw std::runtime_error(fmt::format("cannot {} {}: {}", verb, path.string(), cause));
}

std::string last_error() { return std::generic_category().message(errno); }

bool write_all(std::ofstream file, std::string_view text) { return static_cast<bool>(file << text << std::flush); }

}  // namespace

std::string read_text_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 65536> chunk{}; file && text.size() <= largest_file;)
    text.append(chunk.data(), static_cast<std::size_t>(file.read(chunk.data(), chunk.size()).gcount()));
  if (text.size() > largest_file) fail("read", path, fmt::format("it is larger than {} MiB", largest_file >> 20));
  if (!file.eof()) fail("read", path, last_error());
  if (text.find('\0') != std::string::npos) fail("read", path, "it is binary or UTF-16, not UTF-8 text");
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::optional<std::string> read_to_the_end(const detail::descriptor& stream, std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + patience;
  std::string text;
  std::array<char, 65536> chunk{};
  while (stream && text.size() <= largest_file && Clock::now() < deadline) {
    if (pollfd event{stream.get(), POLLIN, 0}; poll(&event, 1, 100) != 1) continue;
    const ssize_t size = read(stream.get(), chunk.data(), chunk.size());
    if (size <= 0) return text;
    text.append(chunk.data(), static_cast<std::size_t>(size));
  }
  return std::nullopt;
}

bool is_stream(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing) || (fs::is_symlink(path, missing) && path.string().starts_with("/dev/"));
}

detail::descriptor write_private_file(const fs::path& path, std::string_view text) {
  if (is_stream(path)) {
    if (!write_all(std::ofstream(path, std::ios::app), text)) fail("write", path, last_error());
    return detail::descriptor();
  }
  std::error_code ignored;
  const fs::path target = fs::is_symlink(path, ignored) ? fs::weakly_canonical(path) : path;
  std::string aside = (target.parent_path() / aside_prefix).string() + "XXXXXX";
  detail::descriptor file(mkostemp(aside.data(), O_CLOEXEC));
  if (!file) fail("write", path, last_error());
  flock(file.get(), LOCK_EX);
  if (!write_all(std::ofstream(aside), text) || rename(aside.c_str(), target.c_str()) != 0) {
    const std::string cause = last_error();
    fs::remove(aside, ignored);
    fail("write", path, cause);
  }
  return file;
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(directory, gone), end; !gone && entry != end; entry.increment(gone))
    entries.push_back(entry->path());
  return entries;
}

std::string find_toolkit_program(const std::string& name) {
  std::istringstream directories(
      fmt::format("{}:{}/bin:/usr/local/cuda/bin", environment("PATH"), environment("CUDA_HOME")));
  for (std::string directory; std::getline(directories, directory, ':');)
    if (std::string program = fmt::format("{}/{}", directory, name); access(program.c_str(), X_OK) == 0) return program;
  return name;
}

std::vector<fs::path> package_folders_of(pid_t process) {
  constexpr std::string_view end = "-packages/";
  std::vector<fs::path> folders;
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    const std::size_t start = line.find('/'), last = line.rfind(end);
    if (last == std::string::npos) continue;
    const fs::path folder = line.substr(start, last + end.size() - start);
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  return folders;
}

MemoryFile::MemoryFile()
    : file(memfd_create("warpdog", MFD_CLOEXEC)), path(fmt::format("/proc/self/fd/{}", file.get())) {
  if (!file) throw std::system_error(errno, std::generic_category());
}

std::string MemoryFile::contents() const { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

}  // namespace warpdog
