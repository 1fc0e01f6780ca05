#include "daemon/watch/report_batch.hpp"

#include <fmt/core.h>

#include "daemon/watch/sources/source.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

constexpr Duration open_to_additions = 10min;

Duration patience_with(ReportBatch::Prospect prospect) {
  switch (prospect) {
    case ReportBatch::Prospect::idle: return 250ms;
    case ReportBatch::Prospect::running: return 2s;
    case ReportBatch::Prospect::sampling: break;
  }
  return dump_patience;
}

}  // namespace

void ReportBatch::advance(Duration elapsed) {
  since_last_ += elapsed;
  if (!pending_.findings.empty()) waited_ += elapsed;
}

bool ReportBatch::is_due(const std::vector<Prospect>& others) const {
  return !pending_.findings.empty() &&
         std::ranges::all_of(others, [&](Prospect other) { return waited_ >= patience_with(other); });
}

ReportBatch::Issue ReportBatch::take() {
  Report report = std::exchange(pending_, {});
  limit_findings(report);
  const auto is_late_for_last = [&](const ReportedFinding& finding) {
    return std::ranges::count(last.processes, finding.process, &Peer::process) != 0 && !concerns(last, finding.process);
  };
  const bool joins_last = since_last_ < open_to_additions && last.findings.size() < most_findings &&
                          std::ranges::all_of(report.findings, is_late_for_last);
  waited_ = since_last_ = {};
  if (!joins_last) return {std::move(report)};
  Issue issue{last, true};
  merge(issue.report, std::move(report));
  return issue;
}

}  // namespace warpdog
