// Names and lines, from the program's own symbols and debug information.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stack.hpp"

namespace warpdog::cpu {

struct Symbol {
  const char* name;  // mangled
  const char* first;
};

std::optional<Symbol> symbol_around(const void* at);

struct SourceLine {
  std::string file;
  int line;

  auto operator<=>(const SourceLine&) const = default;
};

// Innermost first, with inlined calls, and without the executor's own.
std::vector<SourceLine> lines_of(const Trace& trace);

}  // namespace warpdog::cpu
