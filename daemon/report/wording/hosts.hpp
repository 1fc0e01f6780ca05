// The words for where a process's host threads are.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

// For each thread that is in the driver, or else for the main thread: "in step, blocked in cuStreamSynchronize".
std::vector<Event> host_lines(const HostState& host);

// Gives the finding those, its test, and the line that has launched its kernel.
void describe_host(const HostState& host, ReportedFinding& finding);

}  // namespace warpdog
