// The wait-for graph of a job's ranks: each collective waits for those of its members that have not entered it. Its
// roots are the ranks whose own evidence says why.
#pragma once

#include "instrumentation/model/rank.hpp"

namespace warpdog {

struct CollectiveWait {
  Collective collective;  // with the longest wait
  Ranges ranks;
};

struct RankDiagnosis {
  enum class Verdict {
    none,      // nobody waits, or all who are needed have entered
    missing,   // the first wait lacks ranks that wait in no collective
    mismatch,  // the `sides` wait for each other, or have made different calls at one place in the order
    unseen,    // the first wait can lack only ranks of which nothing is known
  };

  Verdict verdict = Verdict::none;
  std::vector<CollectiveWait> waits;  // the root first
  std::size_t sides = 0;              // of a mismatch: the first waits, the largest first
  Ranges missing;                     // from the first wait
  Ranges culprits, candidates;
};

// It does no I/O, and takes time in proportion to the ranks and their communicators.
RankDiagnosis diagnose_ranks(const std::map<Index, RankState>& ranks);

}  // namespace warpdog
