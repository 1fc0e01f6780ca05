// What the unwinder tells about the running thread.
#pragma once

#include <array>

#include "random.hpp"

namespace warpdog::cpu {

// Return addresses, innermost first, and then zeros.
using Trace = std::array<std::uintptr_t, 16>;

Trace take_trace();

// A hash of all that the kernel's thread knows at the call that returns to `pc`: its stack, up to `top`, and the
// registers that a call preserves. Two equal states go on alike for as long as they read the same.
word hash_state(const void* pc, const void* top);

}  // namespace warpdog::cpu
