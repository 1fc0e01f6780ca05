#include "daemon/watch/case_book.hpp"

namespace warpdog {
namespace {

// Unlike one about a risk or a starved waiter, it says that the job seems to be stuck now.
bool is_stall_warning(const Decision& decision) { return decision.response == Response::warn && decision.timeout; }

std::set<LaunchId> launches_in(const Diagnosis& diagnosis, const Decision& decision) {
  return {diagnosis.graph.id_of(diagnosis.findings[decision.finding].launch),
          diagnosis.graph.id_of(diagnosis.findings[decision.trigger].launch)};
}

}  // namespace

CaseBook::Signature CaseBook::signature_of(const Diagnosis& diagnosis, const Decision& decision) {
  const Finding& trigger = diagnosis.findings[decision.trigger];
  return {trigger.kind, decision.response, diagnosis.graph.launches[trigger.launch].name, trigger.site};
}

std::vector<Decision> CaseBook::news_in(const Assessment& assessment) const {
  std::vector<Decision> news = assessment.decisions;
  std::erase_if(news, [&](const Decision& decision) {
    return decision.response == Response::suspect || told_.contains(signature_of(assessment.diagnosis, decision));
  });
  return news;
}

void CaseBook::note_told(const Assessment& assessment, const std::vector<Decision>& news) {
  const Diagnosis& diagnosis = assessment.diagnosis;
  unsettled_.clear();
  for (const Decision& decision : news) {
    if (decision.response == Response::abort || decision.response == Response::recover) continue;
    const bool is_first = told_.insert(signature_of(diagnosis, decision)).second;
    if (is_first && is_stall_warning(decision))
      warnings_.push_back({diagnosis.graph.launches[diagnosis.findings[decision.finding].launch].name,
                           launches_in(diagnosis, decision)});
  }
}

bool CaseBook::has_settled(const std::vector<ReportedFinding>& findings, Duration time) {
  constexpr Duration longest = std::chrono::milliseconds(50);
  if (unsettled_.empty()) unsettled_since_ = time;
  // Candidates may yet turn into a culprit, however long they have been the same.
  const bool same = std::ranges::equal(findings, unsettled_, [](const ReportedFinding& a, const ReportedFinding& b) {
    return a.waiters == b.waiters && a.culprits == b.culprits && a.candidates.empty();
  });
  unsettled_ = findings;
  return same || time - unsettled_since_ >= longest;
}

void CaseBook::review(const Assessment& assessment) {
  if (news_in(assessment).empty()) unsettled_.clear();
  std::set<LaunchId> stalled;
  for (const Decision& decision : assessment.decisions)
    if (is_stall_warning(decision) || is_error(decision.response))
      stalled.merge(launches_in(assessment.diagnosis, decision));
  for (Warning& warning : warnings_) {
    if (std::ranges::any_of(warning.launches, [&](const LaunchId& launch) { return stalled.contains(launch); }))
      warning.absent_for.reset();
    else if (!warning.absent_for)
      warning.absent_for = Duration::zero();
  }
}

std::vector<std::string> CaseBook::take_resumed(Duration elapsed) {
  std::vector<std::string> kernels;
  for (Warning& warning : warnings_)
    if (warning.absent_for && (*warning.absent_for += elapsed) >= resumption_delay) kernels.push_back(warning.kernel);
  std::erase_if(warnings_, [](const Warning& warning) { return warning.absent_for >= resumption_delay; });
  return kernels;
}

std::vector<Decision> suspicions_in(const Assessment& assessment) {
  std::vector<Decision> suspicions;
  for (Decision decision : assessment.decisions) {
    if (decision.response != Response::suspect && !is_stall_warning(decision)) continue;
    decision.response = Response::suspect;
    suspicions.push_back(decision);
  }
  return suspicions;
}

}  // namespace warpdog
