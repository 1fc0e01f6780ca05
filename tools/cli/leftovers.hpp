// The processes of a job that outlive its command, or the `warpdog run` that has started it.
#pragma once

#include "daemon/watch/watchdog.hpp"

namespace warpdog {

// Once the command has ended: goes on watching for as long as one of them may be about to stall, but never for long.
// False if none is left.
bool linger(boost::asio::io_context& io, Watchdog& watchdog, const std::string& socket, const Policy& policy);

// Until none is left, or none has used a GPU for ten minutes.
void watch_to_the_end(boost::asio::io_context& io, Watchdog& watchdog, const std::string& socket);

}  // namespace warpdog
