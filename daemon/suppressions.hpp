// Findings that the user does not want acted on: KIND, KIND@FILE or KIND@FILE:LINE, where KIND and FILE may have
// wildcards, and FILE is the end of a path.
#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

struct Suppression {
  std::string kind;
  std::string file = "*";
  std::optional<Index> line;

  // A finding is at the line of its root wait; a divergent barrier is at each of its lines.
  [[nodiscard]] bool matches(const Finding& finding) const;
};

// Both throw std::runtime_error with what is wrong.
Suppression parse_suppression(std::string_view text);
// One on each line; `#` starts a comment.
std::vector<Suppression> read_suppressions(const std::filesystem::path& path);

}  // namespace warpdog
