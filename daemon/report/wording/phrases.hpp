// The words for things that findings, notes and output formats all name.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

// "block 5", "blocks 0-3, 8" or, in a grid of more dimensions, "blocks (0,1)-(3,2)". A long list is cut short.
std::string indices_text(std::string_view noun, const Ranges& indices, Extent shape = {});
// "sum.cu:7"
std::string site_text(const Site& site);
// "38 ms" or "2.5 s"
std::string duration_text(Duration time);
// "thread 3 of block 5 of other_kernel"
std::string group_text(const Group& group);
// Its short name, without the template arguments that make it long, or "a kernel" if it has none.
std::string kernel_text(const std::string& name);
// What it is in: its kernel, or its collective.
std::string subject_text(const ReportedFinding& finding);
// "sum<<<16, 128>>>"
std::string launch_text(const ReportedFinding& finding);
// "rank 3 (process 1234)"
std::string peer_text(const Peer& peer);
// What limits it: "shared memory"
const char* limit_text(const Occupancy& occupancy);
// With control characters and invalid UTF-8 escaped, so that it stays text on a terminal.
std::string printable(std::string_view text);

}  // namespace warpdog
