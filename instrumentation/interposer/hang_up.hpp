// The driver's debugger library frees a broken connection without waiting for the thread that it has just woken from
// waiting on it. A debugger that is killed in mid-attach therefore often crashes or freezes the program. So the helper
// holds the sampler's end of the connection too, and chooses when and how it breaks.
#pragma once

#include <span>

#include <warpdog/detail/descriptor.hpp>

namespace warpdog::interposer {

// For a sampler that has detached.
void hang_up(std::span<const detail::descriptor> sockets);

// For one that has not. It returns once the driver has had the time to give that visit up.
void hang_up_gently(std::span<const detail::descriptor> sockets);

}  // namespace warpdog::interposer
