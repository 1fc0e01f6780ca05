// The words for each sort of finding. Each fills in the summary, the basis and the advice, and whatever else it knows.
#pragma once

#include "daemon/report/wording/wording.hpp"

namespace warpdog::wording {

struct Subject {
  const WaitGraph& graph;
  const Finding& finding;
  const Decision& decision;
};

void describe(const Subject& subject, const Stall& stall, ReportedFinding& words);
void describe(const Subject& subject, const LongRun& run, ReportedFinding& words);
void describe(const Subject& subject, const LockRing& ring, ReportedFinding& words);
void describe(const Subject& subject, const OversizedGrid& grid, ReportedFinding& words);

}  // namespace warpdog::wording
