#pragma once

#include <sys/stat.h>

#include <warpdog/detail/board_file.hpp>

namespace warpdog {

// Returns a client's file if mapping this much of it can never fault, and otherwise throws std::runtime_error.
inline detail::descriptor sealed(detail::descriptor file, std::size_t size, const std::string& what,
                                 const std::string& remedy = "") {
  struct stat status {};
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) throw std::runtime_error("its " + what + " is not sealed");
  if (fstat(file.get(), &status) != 0 || static_cast<std::size_t>(status.st_size) != size)
    throw std::runtime_error("its " + what + " has the wrong size, so it is from another version of warpdog" + remedy);
  return file;
}

}  // namespace warpdog
