#pragma once

#include <string>
#include <string_view>

namespace warpdog::cpu {

// Code under `#if __CUDA_ARCH__ >= N` is left out unless the user has chosen an architecture, and a kernel may then
// pass by doing nothing. Returns a warning for the first such line in the user's files that this preprocessed source
// was made from, or nothing.
std::string architecture_warning(std::string_view source);

}  // namespace warpdog::cpu
