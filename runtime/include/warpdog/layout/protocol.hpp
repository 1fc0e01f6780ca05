// The socket protocol. A program connects to the Unix stream socket that WARPDOG_SOCKET names and sends one `hello`,
// with its board's descriptor attached. Nothing else is sent: the board is watched until either side closes.
#pragma once

#include <string>

#include <warpdog/layout/board.hpp>

namespace warpdog::layout {

constexpr const char* socket_variable = "WARPDOG_SOCKET";
constexpr const char* jitter_variable = "WARPDOG_JITTER";
constexpr word protocol_version = 1;

struct hello {
  word magic = board_magic;
  word version = protocol_version;
};

// A leading '@' stands for the abstract namespace.
inline std::string socket_path(std::string name) {
  if (!name.empty() && name.front() == '@') name.front() = '\0';
  return name;
}

}  // namespace warpdog::layout
