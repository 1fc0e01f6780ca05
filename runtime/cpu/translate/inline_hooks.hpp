#pragma once

#include <string>
#include <string_view>

namespace warpdog::cpu {

// In GCC's assembly for x86-64, puts the first test of each frequent hook before its call, which is then seldom made.
// The code does the same with or without this, only faster.
std::string inline_hooks(std::string_view assembly);

}  // namespace warpdog::cpu
