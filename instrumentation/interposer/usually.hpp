// The driver's and the program's code fill the caches, so on a launch each line of ours is fetched anew, and each jump
// is a surprise. The path of a launch that carries its event is therefore one straight piece, and all else is out of
// line.
#pragma once

namespace warpdog::interposer {

// GCC does not apply [[likely]] to the parts of a condition.
[[gnu::always_inline]] inline bool usually(bool holds) { return __builtin_expect(static_cast<long>(holds), 1) != 0; }

}  // namespace warpdog::interposer
