#pragma once

#include <warpdog/layout/word.hpp>

namespace warpdog {

// A line of the caller's source. A wrapper that takes `site where = site::here()` and passes it on is reported at
// its own caller's line.
struct site {
  const char* file;
  unsigned line;

  WARPDOG_ANYWHERE static constexpr site here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {file, line};
  }
};

}  // namespace warpdog
