// Which process of a job differs from the others.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

// Marks the processes that are not with the one largest group, and puts them and their findings first. They are
// grouped by where they have stalled or, if that is the same for all, by the round and the blocks to blame.
void point_out_who_differs(Report& report);

}  // namespace warpdog
