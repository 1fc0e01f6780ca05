// Who is in a stall, as a report lists them.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog::wording {

// Blocks of a launch, as a finding about the launch `own` names them.
Group group_of(const WaitGraph& graph, std::size_t own, std::size_t launch, Ranges blocks, Ranges threads = {});

// The root wait first, then its victims. Waits at one line are one entry, even if they are for different words.
std::vector<Waiting> list_waiters(const WaitGraph& graph, const Cause& cause);

}  // namespace warpdog::wording
