// What to do about a stall, where its signals and values tell more than its kind.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog::wording {

using ReportedSignals = std::vector<ReportedSignal>;

// The end of a sentence on how to signal on every path, or nothing.
std::string where_to_signal(const Wait& wait, const ReportedSignals& signals);
// Nothing if the cycle is on a board.
std::optional<std::string> advice_on_cycle(const WaitGraph& graph, const Stall& stall);
std::string advice_on_count(const Wait& wait, const ReportedSignals& signals);
std::string advice_on_split(const WaitGraph& graph, const Cause& cause);

struct Explanation {
  std::string summary, basis, advice;
};

// Why a word does not change, if more is known than that.
std::optional<Explanation> explain_poll(const Wait& wait, const ReportedSignals& signals);

}  // namespace warpdog::wording
