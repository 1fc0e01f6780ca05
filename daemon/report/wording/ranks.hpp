// The words for a verdict on a job's ranks.
#pragma once

#include "daemon/diagnosis/ranks.hpp"
#include "daemon/report/report.hpp"

namespace warpdog {

struct RankEvidence {
  const Peer* peer = nullptr;
  const ReportedFinding* finding = nullptr;  // in a kernel of its own
};

// The finding must have its severity and action.
void word_verdict(const RankDiagnosis& found, const std::map<Index, RankEvidence>& ranks, ReportedFinding& words);

std::string note_on_full_collective(const CollectiveWait& wait);

// "all-reduce 641"
std::string collective_text(const Collective& collective);

}  // namespace warpdog
