// A report or a dump as people have it: in a file, compressed with gzip, or coming down a pipe.
#pragma once

#include <optional>

#include "instrumentation/system/files.hpp"

namespace warpdog {

class Input {
 public:
  static constexpr std::uint64_t largest_unpacked_dump = std::uint64_t{16} << 30;

  // Throws std::runtime_error if it has to be unpacked and cannot.
  explicit Input(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  // Of a plain file with its contents.
  [[nodiscard]] std::filesystem::path path() const { return unpacked_ ? unpacked_->path : name_; }
  [[nodiscard]] bool is_dump() const;
  // As read_text_file.
  [[nodiscard]] std::string text() const;

 private:
  std::string name_;
  std::optional<MemoryFile> unpacked_;
};

}  // namespace warpdog
