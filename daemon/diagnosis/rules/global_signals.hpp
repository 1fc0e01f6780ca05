// The parties to a poll of global memory, as the code's signals tell them.
#pragma once

#include "daemon/diagnosis/rules/rules.hpp"

namespace warpdog::rules {

using Pollers = std::vector<const Lanes*>;

// Pollers that the same signals would let go.
struct PollGroup {
  Pollers pollers;
  Sources sources;
  bool is_exact = true;  // otherwise some of the words are probably there, and it is not known which
};

std::vector<PollGroup> groups_among(const SampledLaunch& sampled, const Pollers& pollers);

// `wait` has its target and what it awaits.
std::vector<Party> parties_to(const SampledLaunch& sampled, const PollGroup& group, const Wait& wait);

// Those of the wait's parties, or of anybody if its parties have none.
std::vector<DueSignal> signals_due(const Wait& wait, const std::vector<Source>& sources);

}  // namespace warpdog::rules
