#include "daemon/watch/job_evidence.hpp"

#include "daemon/report/job_verdict.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

// Longer than their surveys may take.
constexpr Duration patience_with_nodes = 25s;
// A program may take a signal and go on.
constexpr Duration interruption_lasts = 60s;

bool is_cut_short(const ReportedFinding& finding) { return finding.action == Action::interrupted; }

// Unlike a warning of a risk.
bool tells_of_a_stall(const ReportedFinding& finding) {
  return finding.action != Action::recovered &&
         (!finding.is_warning() || !finding.would_end.empty() || is_cut_short(finding));
}

}  // namespace

void note_idleness(Report& report) {
  const auto is_idle = [](const Peer& peer) { return peer.doing.activity == RankState::Activity::on_host; };
  const auto is_idle_or_gone = [&](const Peer& peer) {
    return is_idle(peer) || peer.doing.activity == RankState::Activity::exited;
  };
  if (std::ranges::any_of(report.processes, is_idle) && std::ranges::all_of(report.processes, is_idle_or_gone))
    report.notes.emplace_back("no kernel is running, so if the job hangs, it is on the host");
}

void JobEvidence::note_new_process() {
  if (node_ == nullptr) return;
  std::vector<Peer> peers;
  for (const auto& [id, process] : processes_) peers.push_back(process.peer());
  node_->announce(std::move(peers));
}

std::optional<Duration> JobEvidence::since_interruption() const {
  if (!interrupted_at_ || Clock::now() - *interrupted_at_ > interruption_lasts) return std::nullopt;
  return Clock::now() - *interrupted_at_;
}

Report JobEvidence::processes_now(const Report& findings) {
  Report job{.processes = peers_of(processes_, since_interruption())};
  std::erase_if(job.processes, [&](const Peer& peer) {
    const WatchedProcess& process = processes_.at(peer.process);
    return process.since_leaving() && peer.rank.empty() && !concerns(findings, peer.process) && !since_interruption();
  });
  if (!processes_.empty()) quote_source(processes_.begin()->second.directory(), policy_.source_map, job);
  return job;
}

Report JobEvidence::looks() {
  Report all;
  for (auto& [id, process] : processes_)
    if (!process.is_held() && process.is_a_rank() &&
        process.describe().doing.activity == RankState::Activity::in_kernel)
      merge(all, process.inspection());
  for (ReportedFinding& finding : all.findings)
    std::tie(finding.severity, finding.would_end) = std::pair(Severity::warning, "");
  return all;
}

bool JobEvidence::gather(Duration elapsed, bool is_wanted, const Report& pending) {
  is_asked_ |= node_ != nullptr && node_->is_asked(elapsed);
  const bool is_stalled = std::ranges::any_of(pending.findings, tells_of_a_stall);
  // Once the launcher has begun to end the job, what was left before says more.
  const bool is_news = node_ != nullptr && is_stalled &&
                       !(node_->has_fresh_evidence() && std::ranges::all_of(pending.findings, is_cut_short));
  if (!survey_ && !gathered_ && (is_wanted || is_asked_)) {
    if (is_news) node_->ask();
    const bool is_of_ranks =
        std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.is_a_rank(); });
    const bool has_time = node_ != nullptr || since_interruption().value_or(interruption_lasts) > 1s;
    survey_.emplace(processes_, is_of_ranks && has_time && (is_stalled || pending.findings.empty())
                                    ? Survey::Depth::ranks
                                    : Survey::Depth::stacks);
  }
  if (survey_ && survey_->is_done(elapsed)) {
    gathered_ = {processes_now(pending), looks()};
    survey_->complete(gathered_->job);
    survey_.reset();
    if (since_interruption() && is_asked_) at_interruption_ = gathered_->job;
    if (std::exchange(is_asked_, false) || is_news) leave_for_other_nodes(pending, *gathered_);
  }
  if (!gathered_) return false;
  return node_ == nullptr || !is_stalled || node_->have_all_answered() ||
         (gathered_->waited_for_nodes += elapsed) >= patience_with_nodes;
}

void JobEvidence::leave_for_other_nodes(Report findings, const Gathered& gathered) {
  if (node_ == nullptr) return;
  append(findings, gathered.job);
  append(findings, gathered.looks);
  findings.processes = gathered.job.processes;
  if (findings.device.empty()) findings.device = gathered.looks.device;
  node_->leave_evidence(std::move(findings));
}

void JobEvidence::complete_at_once(Report& report) {
  Report job = processes_now(report);
  update_processes(report, std::exchange(job.processes, {}));
  append(report, std::move(job));
  judge_job(report);
}

void JobEvidence::complete(Report& report) {
  if (!gathered_) return complete_at_once(report);
  const Report own = report;
  update_processes(report, gathered_->job.processes);
  append(report, gathered_->job);
  judge_job(report, gathered_->looks);
  if (node_ == nullptr || std::ranges::none_of(own.findings, tells_of_a_stall)) return;
  std::optional<Report> merged = node_->verdict();
  if (!merged || merged->findings.empty() || !is_of_ranks(merged->findings.front().kind)) return;
  // What is done about it is this node's own affair.
  const ReportedFinding& told = report.findings.front();
  ReportedFinding& verdict = merged->findings.front();
  std::tie(verdict.severity, verdict.action, verdict.would_end) = std::tie(told.severity, told.action, told.would_end);
  for (ReportedFinding& finding : merged->findings)
    if (told.is_warning()) std::tie(finding.severity, finding.action) = std::tie(told.severity, told.action);
  std::tie(merged->id, merged->created) = std::tie(report.id, report.created);
  report = std::move(*merged);
}

void JobEvidence::note_resumption() {
  if (node_ == nullptr) return;
  leave_for_other_nodes({}, {processes_now({})});
  node_->forget_request();
}

void JobEvidence::note_interruption(bool has_time_to_gather) {
  if (since_interruption()) return;
  interrupted_at_ = Clock::now();
  at_interruption_ = processes_now({});
  // SIGKILL may follow at any moment.
  const bool has_told = node_ != nullptr && node_->has_fresh_evidence();
  if (!has_told) leave_for_other_nodes({}, {at_interruption_, looks()});
  is_asked_ |= has_time_to_gather && !has_told;
}

Report JobEvidence::idle_hosts() const {
  Report report = at_interruption_;
  if (!since_interruption() ||
      std::ranges::all_of(report.processes, [](const Peer& peer) { return peer.host.threads.empty(); }))
    return {};
  report.notes.clear();
  note_idleness(report);
  return report;
}

void JobEvidence::leave_the_last() {
  if (node_ != nullptr && !node_->has_fresh_evidence() && !since_interruption())
    leave_for_other_nodes({}, {processes_now({})});
}

}  // namespace warpdog
