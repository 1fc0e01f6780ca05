#pragma once

#include <string>
#include <string_view>

namespace warpdog::cpu {

// Turns preprocessed CUDA into C++, as <warpdog/cpu/language.hpp> shows. The line of every token stays as it was,
// but for a launch's configuration and the operands of PTX.
// Throws std::runtime_error, with the file and line, on syntax that it cannot follow.
std::string translate(std::string_view source);

}  // namespace warpdog::cpu
