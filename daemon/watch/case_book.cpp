#include "daemon/watch/case_book.hpp"

#include "daemon/diagnosis/join.hpp"

namespace warpdog {
namespace {

// Unlike one about a risk or a starved waiter, it says that the job seems to be stuck now.
bool is_stall_warning(const Decision& decision) { return decision.response == Response::warn && decision.timeout; }

std::set<LaunchId> launches_in(const Diagnosis& diagnosis, const Decision& decision) {
  return {diagnosis.graph.id_of(diagnosis.findings[decision.finding].launch),
          diagnosis.graph.id_of(diagnosis.findings[decision.trigger].launch)};
}

// Progress anywhere in the job takes the grounds for a warning away, but its waiters are still there.
bool still_waits(const WaitGraph& graph, const std::set<LaunchId>& launches, Duration age) {
  return std::ranges::any_of(graph.waits, [&](const Wait& wait) {
    return wait.time && wait.time->waited >= age && launches.contains(graph.id_of(wait.launch));
  });
}

// Of the oldest wait on a board that it is about, or else of the kernel.
Duration stalled_for(const Diagnosis& diagnosis, const Decision& decision) {
  const bool is_on_a_board = diagnosis.view_of(diagnosis.findings[decision.finding]).evidence == Evidence::board;
  return age_of(diagnosis, is_on_a_board ? Decision{decision.finding, decision.finding} : decision);
}

}  // namespace

// One stall may be found now by its own silence, and now by its kernel's time.
std::set<CaseBook::Signature> CaseBook::signatures_of(const Diagnosis& diagnosis, const Decision& decision) {
  std::set<Signature> signatures;
  for (const std::size_t index : {decision.finding, decision.trigger}) {
    const Finding& finding = diagnosis.findings[index];
    signatures.emplace(finding.kind, decision.response, diagnosis.graph.launches[finding.launch].name, finding.site);
  }
  return signatures;
}

std::vector<Decision> CaseBook::news_in(const Assessment& assessment) const {
  std::vector<Decision> news = assessment.decisions;
  std::erase_if(news, [&](const Decision& decision) {
    const auto is_known = [&](const Signature& signature) {
      const auto passed = outlasted_.find(signature);
      return told_.contains(signature) ||
             (passed != outlasted_.end() && stalled_for(assessment.diagnosis, decision) < passed->second * 3 / 2);
    };
    return decision.response == Response::suspect ||
           std::ranges::any_of(signatures_of(assessment.diagnosis, decision), is_known);
  });
  return news;
}

void CaseBook::note_told(const Assessment& assessment, const std::vector<Decision>& news) {
  const Diagnosis& diagnosis = assessment.diagnosis;
  unsettled_.clear();
  for (const Decision& decision : news) {
    if (decision.response == Response::abort || decision.response == Response::recover) continue;
    const std::set<Signature> signatures = signatures_of(diagnosis, decision);
    const std::size_t known = told_.size();
    told_.insert(signatures.begin(), signatures.end());
    if (told_.size() > known && is_stall_warning(decision))
      warnings_.push_back({name_of_launch(diagnosis.graph, diagnosis.findings[decision.finding].launch),
                           launches_in(diagnosis, decision), signatures, stalled_for(diagnosis, decision)});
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
  const Diagnosis& diagnosis = assessment.diagnosis;
  for (Warning& warning : warnings_) {
    bool stands = still_waits(diagnosis.graph, warning.launches, warning.age);
    for (const Decision& decision : assessment.decisions) {
      const std::set<LaunchId> launches = launches_in(diagnosis, decision);
      if ((!is_stall_warning(decision) && !is_error(decision.response)) ||
          std::ranges::find_first_of(launches, warning.launches) == launches.end())
        continue;
      stands = true;
      warning.age = stalled_for(diagnosis, decision);
    }
    warning.absent_for = stands ? std::nullopt : std::optional(warning.absent_for.value_or(Duration::zero()));
  }
}

std::vector<std::string> CaseBook::take_resumed(Duration elapsed) {
  std::vector<std::string> kernels;
  for (Warning& warning : warnings_) {
    if (!warning.absent_for || (*warning.absent_for += elapsed) < resumption_delay) continue;
    kernels.push_back(warning.kernel);
    for (const Signature& signature : warning.signatures) {
      told_.erase(signature);
      outlasted_[signature] = warning.age;
    }
  }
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
