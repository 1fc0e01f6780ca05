// Reading and writing whole files. Failures throw std::runtime_error, with the path and the cause.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <warpdog/detail/descriptor.hpp>

namespace warpdog {

constexpr std::size_t largest_file = std::size_t{64} << 20;

// UTF-8 text, without its byte order mark.
std::string read_text_file(const std::filesystem::path& path);

// What comes until the other side closes. Nothing if that takes longer, or is more than the largest file.
std::optional<std::string> read_to_the_end(const detail::descriptor& stream, std::chrono::milliseconds patience);

// Whether it is a pipe, a device or a name for an open descriptor, such as /dev/stdout.
bool is_stream(const std::filesystem::path& path);

// The file is private to its owner, and is replaced whole or not at all. A stream is appended to.
// The file is locked from before it has its name, for as long as the result lives.
detail::descriptor write_private_file(const std::filesystem::path& path, std::string_view text);

// What a file is called until it is whole.
constexpr std::string_view aside_prefix = ".warpdog-";

// As many as can be read, of a directory that may go at any time.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory);

// The one in the CUDA Toolkit, unless PATH has one. It is just the name if there is none.
std::string find_toolkit_program(const std::string& name);

// The folders of Python packages from which a process has loaded anything. It blocks on the locks of a hung process.
std::vector<std::filesystem::path> package_folders_of(pid_t process);

// It leaves nothing behind, however this process ends.
struct MemoryFile {
  // Throws std::system_error.
  MemoryFile();

  [[nodiscard]] std::string contents() const;

  detail::descriptor file;
  std::string path;
};

}  // namespace warpdog
