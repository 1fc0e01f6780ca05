#pragma once

#include <string>
#include <vector>

namespace warpdog {

// One line of printable text, which bash reads as exactly these words.
std::string shell_command(const std::vector<std::string>& words);

}  // namespace warpdog
