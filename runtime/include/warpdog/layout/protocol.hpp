// The socket protocol. A process connects to a Unix stream socket and sends one `hello`, and never anything more.
//
// A program attaches the descriptor of its board or log, which is watched until either side closes. The watchdog may
// send lines of text, which the program prints. A tool attaches nothing, and reads an answer up to the end.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>

#include <warpdog/layout/board.hpp>

namespace warpdog::layout {

constexpr const char* socket_variable = "WARPDOG_SOCKET";
constexpr const char* job_variable = "WARPDOG_JOB";
constexpr const char* jitter_variable = "WARPDOG_JITTER";
constexpr word protocol_version = 1;

// What a tool can ask for, in place of a file's magic number.
// The last replaces the timeouts of a `warpdog run`. It is about "STALL KERNEL", each of which is a time in
// milliseconds, "off", or "-" for that of the run.
enum request : word { status_request = 1, report_request, dump_request, timeouts_request };

struct hello {
  word magic = board_magic;
  word version = protocol_version;
  char job[64] = {};  // in a request, the job or the process id that it is about
  char rank[16] = {};
};

inline std::string daemon_socket() { return "@warpdog-daemon-" + std::to_string(geteuid()); }

// Empty if the program is not to be watched.
inline std::string chosen_socket() {
  const char* named = std::getenv(socket_variable);
  return named != nullptr ? named : daemon_socket();
}

// A leading '@' stands for the abstract namespace.
inline std::string socket_path(std::string name) {
  if (!name.empty() && name.front() == '@') name.front() = '\0';
  return name;
}

}  // namespace warpdog::layout
