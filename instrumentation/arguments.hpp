#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace warpdog {

// As exec and spawn take them. They point into `command`.
inline std::vector<char*> arguments_of(std::vector<std::string>& command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  return arguments;
}

}  // namespace warpdog
