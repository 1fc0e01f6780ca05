// The same as those of `timeout`.
#pragma once

#include <stdexcept>
#include <string>

namespace warpdog {

constexpr int exit_stalled = 124, exit_failed = 125, exit_cannot_run = 126, exit_not_found = 127;

// An error that ends warpdog with something other than exit_failed.
class Failure : public std::runtime_error {
 public:
  Failure(int exit_code, const std::string& message) : std::runtime_error(message), code(exit_code) {}

  int code;
};

}  // namespace warpdog
