// The one place where findings become words.
#pragma once

#include "daemon/policy/decide.hpp"
#include "daemon/report/report.hpp"

namespace warpdog {

// With a finding for each decision, and notes on what their evidence lacks. The findings have no action yet.
Report word_report(const Diagnosis& diagnosis, const std::vector<Decision>& decisions);

// What is not known of a view, and what is known that is no finding, such as a crash.
std::vector<std::string> word_notes(const WaitGraph& graph, std::size_t view);

std::string gap_text(const Gap& gap);

}  // namespace warpdog
