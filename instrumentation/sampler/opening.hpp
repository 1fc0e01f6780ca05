// The driver in a program waits for ever for a debugger that connects and dies before its first message is whole. So
// the sampler takes the place of the C library's `connect`, `send` and `recv`, and keeps the debugger's library to
// itself until that has had its say. The helper, which dies only with the program, then connects and says it all in one
// step.
#pragma once

#include <functional>

#include "instrumentation/sampler/handshake.hpp"

namespace warpdog::sampler {

// Runs `start`, which returns only once the library has connected, and may ask nothing of the helper. False if the
// helper could not make the connection that the library believes it has.
bool connect_through(const HelperLink& helper, const std::function<void()>& start);

}  // namespace warpdog::sampler
