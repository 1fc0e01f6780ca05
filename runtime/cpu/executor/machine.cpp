#include "machine.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace warpdog::cpu {
namespace {

unsigned setting(const char* name, unsigned usual, unsigned most) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return usual;
  const std::string_view text = value;
  unsigned number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ptr == text.end() && number >= 1 && number <= most)
    return number;
  std::fprintf(stderr, "warpdog: %s must be a number from 1 to %u\n", name, most);
  std::_Exit(125);
}

}  // namespace

const Machine& machine() {
  static const Machine configured{setting("WARPDOG_CPU_DEVICES", 1, 8), setting("WARPDOG_CPU_SMS", 4, 256)};
  return configured;
}

}  // namespace warpdog::cpu
