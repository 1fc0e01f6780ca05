#pragma once

#include <cstdlib>
#include <string>

namespace warpdog {

// Empty if it is not set.
inline std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

}  // namespace warpdog
