// From the findings of a job's processes, and what each was doing, to one verdict.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

// Nothing unless it is a number.
std::optional<Index> rank_of(const Peer& peer);

// Whether it says only that a collective has lasted, which another rank may be the cause of.
bool is_of_a_collective(const ReportedFinding& finding);

// The report must list all processes. Findings of ranks that wait for others give way to one that names those, and
// every finding gets its host's line. `looks` are findings that nobody has decided to tell; those of the culprits are
// added.
void judge_job(Report& report, Report looks = {});

}  // namespace warpdog
