// NCCL's RAS service, which knows the communicators and counts of all ranks on all nodes.
#pragma once

#include <sys/types.h>

#include <stdexcept>

#include "instrumentation/model/rank.hpp"

namespace warpdog::nccl {

struct RasProcess {
  std::string host;  // its address
  int pid = 0;
  bool is_dead = false;
  std::vector<Membership> memberships;
};

// `address` is NCCL_RAS_ADDR, of which only the port counts. It is asked only if these processes, and no others, listen
// there, and nothing is returned if none of them does. Throws std::runtime_error, within a few seconds.
std::vector<RasProcess> ask_ras(const std::string& address, const std::vector<pid_t>& processes);

// Throws std::runtime_error if it is no answer to a request for the status in JSON.
std::vector<RasProcess> parse_ras(std::string answer);

}  // namespace warpdog::nccl
