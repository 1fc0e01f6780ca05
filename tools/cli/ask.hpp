// Requests to the watchdogs that are running.
#pragma once

#include <warpdog/layout/protocol.hpp>

#include "daemon/watch/status.hpp"

#include "daemon/report/report.hpp"

namespace warpdog {

// The one that WARPDOG_SOCKET names, or else the daemon and every `warpdog run` of this user.
std::vector<std::string> running_watchdogs();

// Nothing if it has gone, or does not answer in time.
std::optional<std::string> ask(const std::string& socket, layout::request what, const std::string& about = "");

// To the `warpdog run` at this socket, if there is one.
void pass_up(const std::string& socket, const Report& report);

}  // namespace warpdog
