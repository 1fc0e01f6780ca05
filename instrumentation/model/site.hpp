// Places in a program's source.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "instrumentation/model/ranges.hpp"

namespace warpdog {

struct Site {
  std::string file;  // empty if unknown
  Index line = 0;    // zero if `file` is a function and an offset

  auto operator<=>(const Site&) const = default;
};

struct Location {
  Site site;                // the user's own line
  std::vector<Site> stack;  // the calls that lead there, innermost first; empty if unknown

  bool operator==(const Location&) const = default;
};

// The line of a stack that a user would look at: the innermost one in the file of the user's outermost line. A helper
// from a header serves many waits, so its line would not tell them apart. Nothing if all lines are of libraries.
std::optional<Site> users_line(const std::vector<Site>& stack);

// A function's name without its return type, anonymous namespaces and parameters.
std::string short_name(std::string function);

}  // namespace warpdog
