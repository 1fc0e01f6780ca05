// Findings that the user does not want acted on: KIND, KIND@FILE or KIND@FILE:LINE, where KIND and FILE may have
// wildcards, and FILE is the end of a path.
#pragma once

#include <filesystem>

#include "daemon/diagnosis/finding.hpp"

namespace warpdog {

struct Suppression {
  std::string kind;
  std::string file = "*";
  std::optional<Index> line;

  // Whether it fits a finding that is at each of these lines.
  [[nodiscard]] bool matches(Kind found, const std::vector<Site>& sites) const;
};

// Both throw std::runtime_error with what is wrong.
Suppression parse_suppression(std::string_view text);
// One on each line; `#` starts a comment.
std::vector<Suppression> read_suppressions(const std::filesystem::path& path);

}  // namespace warpdog
