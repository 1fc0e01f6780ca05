// What follows for a wait at an mbarrier or a counted barrier, where every arrival there has been seen.
#pragma once

#include "daemon/diagnosis/rules/rules.hpp"

namespace warpdog::rules {

// Threads are due if they have come in each phase before and not in this one. In a barrier's first phase nobody is.
struct SeenArrivals {
  Ranges arrivers;              // of the waiter's block, in any phase
  std::map<Index, Ranges> due;  // by block
  std::vector<DueSignal> signals;
};

// Of the copies if `awaits_bytes`, and otherwise of the arrivals.
SeenArrivals seen_arrivals(const SampledLaunch& sampled, const BlockSample& block, const ThreadState& waiter,
                           bool awaits_bytes);

// The last from each line, oldest first.
std::vector<PrimitiveEvent> history_of_arrivals(const Sample& sample, const BlockSample& block,
                                                const ThreadState& waiter);

}  // namespace warpdog::rules
