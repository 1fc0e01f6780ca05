#include "tools/cli/input.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <boost/algorithm/string/replace.hpp>
#include <fstream>

#include "instrumentation/dump/core.hpp"

namespace warpdog {

// zlib passes on what is not compressed.
Input::Input(const std::filesystem::path& path) : name_(path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  std::error_code missing;
  if (!file || std::filesystem::is_directory(path, missing) ||
      (std::filesystem::is_regular_file(path, missing) && gzdirect(file.get()) != 0))
    return;
  std::ofstream copy(unpacked_.emplace().path, std::ios::binary);
  std::vector<char> chunk(std::size_t{1} << 20);
  std::uint64_t size = 0;
  for (int count = 0; (count = gzread(file.get(), chunk.data(), static_cast<unsigned>(chunk.size()))) > 0;) {
    if (!copy.write(chunk.data(), count).flush()) throw std::runtime_error("there is no room to unpack " + name_);
    size += static_cast<std::uint64_t>(count);
    // Text that is too large is refused by `text`.
    if (size > largest_file && !is_dump()) return;
    if (size > largest_unpacked_dump)
      throw std::runtime_error(fmt::format("cannot read {}: unpacked, it is larger than {} GiB; unpack it into a file",
                                           name_, largest_unpacked_dump >> 30));
  }
  int error = Z_OK;
  if (const char* why = gzerror(file.get(), &error); error != Z_OK)
    throw std::runtime_error(fmt::format("cannot read {}", why));
}

bool Input::is_dump() const { return dump::is_elf_file(path()); }

std::string Input::text() const {
  try {
    return read_text_file(path());
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(boost::replace_first_copy(std::string(failure.what()), path().string(), name_));
  }
}

}  // namespace warpdog
