#pragma once

#include "tests/system/harness.hpp"

namespace harness {

// The first fenced block in this language that holds `part`, on a page that is named from the repository's root.
std::string snippet(const std::string& page, const std::string& language, std::string_view part = "");

}  // namespace harness
