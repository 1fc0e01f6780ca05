// The words for each kind of wait.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog::wording {

// grid barrier "step"
std::string title_of(const Target& target);
// grid barrier "step", round 3 (15 of 16 arrived)
std::string position_of(const Wait& wait);
// What a word must do: "become 2"
std::string goal_text(const Awaited& awaited);
ReportedAwaited awaited_of(const Wait& wait);
// Empty if it is not known.
std::string progress_text(const Progress& progress);
std::string miscount_text(const Miscount& miscount);

// What the awaited were to do, and how to make sure that they do.
struct Duty {
  std::string action, advice;
};
Duty duty_of(const Wait& wait);

// Oldest first.
std::vector<Event> history_of(const WaitGraph& graph, const Wait& wait);

// ", and the host is blocked in cuMemFree", or nothing.
std::string host_text(const WaitGraph& graph, const std::vector<std::size_t>& blocked_threads);

}  // namespace warpdog::wording
