// Which process of a job differs from the others.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

// Lists these processes in the report, with where each is: at its first finding, or else as its `state` says, which is
// empty if it has let go of the device. It marks those that are not with the one largest group, and puts them and
// their findings first. They are grouped by where they have stalled or, if that is the same for all, by the round and
// the blocks to blame.
void describe_processes(Report& report, const std::vector<Peer>& processes);

}  // namespace warpdog
