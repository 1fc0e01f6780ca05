#include "daemon/watch/watched_process.hpp"

#include <spdlog/spdlog.h>

#include "daemon/diagnosis/join.hpp"
#include "daemon/diagnosis/unmarked.hpp"
#include "daemon/report/source.hpp"
#include "daemon/report/wording/phrases.hpp"
#include "daemon/report/wording/ranks.hpp"
#include "daemon/report/wording/wording.hpp"
#include "instrumentation/model/collective_kernel.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using Need = EvidenceSource::Need;

// From the trap to SIGKILL: time for the program to see the error and say its last words.
constexpr Duration grace = 5s;

bool has(const std::vector<Decision>& decisions, Response response) {
  return std::ranges::count(decisions, response, &Decision::response) != 0;
}

const DeviceView& view_told(const Diagnosis& diagnosis, const Decision& decision) {
  return diagnosis.view_of(diagnosis.findings[decision.finding]);
}

// A board cannot see where a runaway is, a clock sees nothing at all, and a live sample may be old. The cause of a
// collective that lasts lies in another rank.
std::optional<Need> need_of(const Diagnosis& diagnosis, const Decision& decision) {
  const Finding& finding = diagnosis.findings[decision.finding];
  const DeviceView& view = diagnosis.view_of(finding);
  if (is_collective(diagnosis.graph.launches[finding.launch].name)) return std::nullopt;
  if (view.evidence != Evidence::board) {
    const bool is_unconfirmed = view.evidence == Evidence::live_sample && finding.certainty == Certainty::inferred;
    const bool is_by_the_clock = std::holds_alternative<LongRun>(diagnosis.findings[decision.trigger].details);
    return is_unconfirmed || is_by_the_clock ? std::optional(Need::everything) : std::nullopt;
  }
  if (decision.response == Response::suppress) return std::nullopt;
  if (finding.kind == Kind::runaway) return Need::everything;
  if (const Stall* stall = std::get_if<Stall>(&finding.details);
      stall != nullptr && finding.certainty == Certainty::inferred && accuses_unmarked(stall->cause))
    return Need::everything;
  // A job may recover any number of times, and each sample costs it memory.
  const bool lacks_name = !view.device.is_cpu_executor && decision.response != Response::recover &&
                          name_of_launch(diagnosis.graph, finding.launch).empty();
  return lacks_name ? std::optional(Need::names) : std::nullopt;
}

std::vector<std::string> why_unsampled(const WaitGraph& graph) {
  std::vector<std::string> notes;
  for (const auto& view : graph.views)
    for (const Gap& gap : view.gaps)
      if (gap.kind >= Gap::Kind::may_be_fed) notes.push_back(gap_text(gap));
  return notes;
}

std::string state_text(const Status& status) {
  if (status.kernels.empty()) return status.state == State::idle ? "running no kernel" : "running a kernel";
  return fmt::format("{} {}", status.state == State::running ? "running" : "waiting in",
                     kernel_text(status.kernels.front().name));
}

WaitSet waits_of(const Diagnosis& diagnosis, const Decision& decision) {
  const Stall* stall = std::get_if<Stall>(&diagnosis.findings[decision.finding].details);
  return stall != nullptr ? stall->cause.all_waits() : WaitSet();
}

}  // namespace

Attachment& WatchedProcess::attach(std::unique_ptr<EvidenceSource> source, Connection connection) {
  directory_ = connection.process.directory();
  has_known_the_host_ &= !source->knows_the_host();
  return attachments_.emplace_back(std::move(source), std::move(connection));
}

void WatchedProcess::detach(Attachment& attachment) {
  // As a process ends, its files go one after the other.
  const bool knows_the_host = any_source(&EvidenceSource::knows_the_host);
  if (knows_the_host || !has_known_the_host_) last_seen_ = describe();
  has_known_the_host_ |= knows_the_host;
  left_at_ = std::chrono::steady_clock::now();
  attachment.leave();
  advance({});
}

void WatchedProcess::poll(Duration elapsed, bool job_is_stopped) {
  unpolled_ += elapsed;
  if (is_held_ || attachments_.empty()) return;
  const std::shared_ptr<Duration> credit = attachments_.front().connection().credit;
  if (credit && *credit < 0s) return;
  const auto began = std::chrono::steady_clock::now();
  elapsed = std::exchange(unpolled_, {});
  std::set<const Attachment*> with_news;
  // The evidence that has called for a sample stays as it is until the sample has come.
  for (Attachment& attachment : attachments_)
    if ((!sampling_ || sampling_->sampler == &attachment) && attachment.poll(elapsed, job_is_stopped))
      with_news.insert(&attachment);
  advance(with_news);
  std::ranges::move(book_.take_resumed(elapsed), std::back_inserter(resumed_));
  if (credit) *credit -= std::chrono::steady_clock::now() - began;
}

void WatchedProcess::advance(const std::set<const Attachment*>& with_news) {
  const auto can_go = [&](const Attachment& attachment) {
    return attachment.has_left() && !attachment.is_sampling() && !sampling_ && !is_held_;
  };
  try {
    if (sampling_ && !sampling_->sampler->is_sampling())
      conclude_sampling();
    else if (!sampling_ && std::ranges::any_of(with_news, std::not_fn(&Attachment::has_left)))
      consider(with_news);
    for (auto next = attachments_.begin(); (next = std::ranges::find_if(attachments_, can_go)) != attachments_.end();) {
      take_leave(*next);
      attachments_.erase(next);
      review(assess());
      std::ranges::move(book_.take_resumed(CaseBook::resumption_delay), std::back_inserter(resumed_));
    }
  } catch (const std::exception& failure) {
    for (Attachment& attachment : attachments_) attachment.fail(failure);
    sampling_.reset();
  }
  if (!sampling_) policy_on_request_.reset();
}

WatchedProcess::Case WatchedProcess::assess(const Policy& policy) {
  Case found;
  Snapshot snapshot;
  for (Attachment& attachment : attachments_) {
    merge(snapshot, attachment.snapshot(), {.pid = peer_.process});
    found.origins.resize(snapshot.views.size(), &attachment);
  }
  found.diagnosis = diagnose(std::move(snapshot), policy.diagnosis_options());
  found.decisions = decide(found.diagnosis, policy);
  return found;
}

std::vector<Decision> WatchedProcess::news_in(const Case& found) const {
  // A trap takes a while, in which the other sources still see the kernel that it ends.
  const bool is_ending = std::ranges::any_of(attachments_, &Attachment::is_aborted);
  std::vector<Decision> news = book_.news_in(found);
  std::erase_if(news, [&](const Decision& decision) {
    return view_told(found.diagnosis, decision).usage || (is_ending && decision.timeout);
  });
  return news;
}

void WatchedProcess::consider(const std::set<const Attachment*>& with_news) {
  const Case found = assess();
  review(found);
  std::vector<Decision> news = news_in(found);
  std::erase_if(news, [&](const Decision& decision) { return found.origin_of(decision).has_left(); });
  if (news.empty()) return;
  if (!has_settled(found, news, with_news))
    request_stacks();  // the report will want them
  else if (!request_sample(found, news))
    tell(found, news);
}

bool WatchedProcess::has_settled(const Case& found, const std::vector<Decision>& news,
                                 const std::set<const Attachment*>& with_news) {
  const auto of_a_board = std::ranges::find_if(news, [&](const Decision& decision) {
    return decision.response != Response::suppress && decision.trigger == decision.finding &&
           view_told(found.diagnosis, decision).evidence == Evidence::board;
  });
  return of_a_board == news.end() ||
         (with_news.contains(&found.origin_of(*of_a_board)) &&
          book_.has_settled(word_report(found.diagnosis, news).findings, view_told(found.diagnosis, *of_a_board).time));
}

bool WatchedProcess::request_sample(const Case& found, const std::vector<Decision>& news) {
  using Cost = EvidenceSource::SampleCost;
  std::optional<Need> need;
  for (const Decision& decision : news)
    if (const auto its = need_of(found.diagnosis, decision); its && need != Need::everything) need = its;
  if (!need) return false;
  for (Attachment& attachment : attachments_) {
    const Cost cost = attachment.source().sample_cost();
    if (attachment.has_left() || cost == Cost::unavailable ||
        (cost == Cost::ends_the_context && (!has(news, Response::abort) || need == Need::names)))
      continue;
    if (has(news, Response::abort)) attachment.source().insist_on_sample();
    attachment.source().request_sample(*need);
    sampling_ = {&attachment};
    if (cost == Cost::ends_the_context && attachment.is_sampling())
      set_suspicion(sampling_->fallback.emplace(word_report(found.diagnosis, news)));
    return true;
  }
  return false;
}

void WatchedProcess::conclude_sampling() {
  auto [sampler, fallback] = std::exchange(sampling_, std::nullopt).value_or(Sampling{});
  const Case found = assess();
  review(found);
  const std::vector<Decision> news = news_in(found);
  if (!fallback) return tell(found, news);
  if (has(news, Response::abort)) return tell(found, news, sampler);
  to_abort_ = {sampler};
  hand_over(std::move(*fallback), Action::killed);
}

// `ended_by` is a source whose sample has ended the context already.
void WatchedProcess::tell(const Case& found, std::vector<Decision> news, Attachment* ended_by) {
  const Diagnosis& diagnosis = found.diagnosis;
  book_.note_told(found, news);
  for (const Decision& decision : news) {
    const Finding& finding = diagnosis.findings[decision.finding];
    if (decision.response == Response::abort)
      to_abort_.insert(ended_by != nullptr ? ended_by : &found.origin_of(decision));
    if (decision.response == Response::suppress)
      spdlog::info(
          "suppressed {} {}", name_of(finding.kind),
          printable(finding.site != Site{} ? "at " + site_text(finding.site)
                                           : "in " + kernel_text(diagnosis.graph.launches[finding.launch].name)));
  }
  std::erase_if(news, [](const Decision& decision) { return decision.response == Response::suppress; });
  if (news.empty()) return;
  Report report = word_report(diagnosis, news);
  plan_recovery(found, news, report);
  const bool traps = std::ranges::all_of(to_abort_, [](const Attachment* each) { return each->source().can_trap(); });
  hand_over(std::move(report), !to_abort_.empty()    ? (traps ? Action::aborted : Action::killed)
                               : !to_cancel_.empty() ? Action::recovered
                                                     : Action::none);
}

void WatchedProcess::plan_recovery(const Case& found, const std::vector<Decision>& news, const Report& report) {
  const WaitGraph& graph = found.diagnosis.graph;
  for (std::size_t i = 0; i < news.size(); ++i) {
    if (news[i].response != Response::recover) continue;
    auto& [watches, reason] = to_cancel_[&found.origin_of(news[i])];
    for (const std::size_t wait : waits_of(found.diagnosis, news[i]))
      watches.insert(graph.launches[graph.waits[wait].launch].watch);
    const ReportedFinding& words = report.findings[i];
    reason += printable(fmt::format("{}{}: {} ({})", reason.empty() ? "" : "; ", name_of(words.kind), words.summary,
                                    site_text(words.site)));
  }
}

void WatchedProcess::hand_over(Report report, Action action) {
  for (ReportedFinding& finding : report.findings)
    finding.action = action == Action::recovered && finding.is_warning() ? Action::none : action;
  has_had_errors_ |= has_errors(report);
  has_stalled_ |= action == Action::interrupted || (has_errors(report) && action != Action::recovered);
  if (has_stalled_) {
    book_.drop_warnings();
    set_suspicion({});
  }
  quote_source(directory_, policy_.source_map, report);
  report_ = std::move(report);
  is_held_ = true;
}

void WatchedProcess::act() {
  is_held_ = false;
  // With dumps armed, the driver writes one of the trap first.
  for (Attachment* attachment : std::exchange(to_abort_, {}))
    attachment->abort(grace + (has_dumps_armed() ? dump_patience : 0s));
  for (const auto& [attachment, order] : std::exchange(to_cancel_, {}))
    attachment->source().cancel(order.first, order.second);
  advance({});
}

void WatchedProcess::time_out_now() {
  if (is_held_ || sampling_) return;
  policy_on_request_ = Policy{.kernel_timeouts = {{"*", Duration::zero()}}};
  consider({});
  if (!sampling_) policy_on_request_.reset();
}

void WatchedProcess::start_inspection(bool insists) {
  for (Attachment& attachment : attachments_)
    if (EvidenceSource& source = attachment.source();
        !attachment.has_left() && source.sample_cost() == EvidenceSource::SampleCost::harmless) {
      if (insists) source.insist_on_sample();
      source.request_sample(Need::everything);
    }
}

bool WatchedProcess::is_sampling() const {
  return !is_held_ && (sampling_ || std::ranges::any_of(attachments_, &Attachment::is_sampling));
}

void WatchedProcess::request_stacks() {
  for (Attachment& attachment : attachments_)
    if (!attachment.has_left()) attachment.source().request_stacks();
}

bool WatchedProcess::is_reading_stacks() const { return any_source(&EvidenceSource::is_reading_stacks); }

void WatchedProcess::follow_policy() {
  for (Attachment& attachment : attachments_) attachment.source().follow_policy();
}

Report WatchedProcess::inspection() {
  const Case found = assess({.on_stall = OnStall::report, .kernel_warning = suspicious_silence});
  if (found.decisions.empty()) return {.notes = why_unsampled(found.diagnosis.graph)};
  Report report = word_report(found.diagnosis, found.decisions);
  for (ReportedFinding& finding : report.findings) finding.action = Action::none;
  quote_source(directory_, policy_.source_map, report);
  return report;
}

// What follows from an assessment whether or not there is news in it.
void WatchedProcess::review(const Case& found) {
  book_.review(found);
  is_left_stalled_ = has(found.decisions, Response::report);
  const std::vector<Decision> suspicions = suspicions_in(found);
  set_suspicion(has_stalled_ || suspicions.empty() ? Report{} : word_report(found.diagnosis, suspicions));
  // A divergent barrier that is new is let through only once it has been told.
  const std::vector<Decision> news = book_.news_in(found);
  for (const Decision& decision : found.decisions)
    for (const std::size_t wait : waits_of(found.diagnosis, decision))
      if (const auto& divergence = found.diagnosis.graph.waits[wait].divergence;
          divergence && (decision.response == Response::report || decision.response == Response::suppress) &&
          std::ranges::count(news, decision.finding, &Decision::finding) == 0)
        found.origin_of(decision).source().let_through(*divergence);
}

// Each change is written to files, so one in time alone counts only when the time has doubled.
void WatchedProcess::set_suspicion(Report report) {
  if (report.findings.empty() && suspicion_.findings.empty()) return;
  for (ReportedFinding& finding : report.findings)
    std::tie(finding.severity, finding.action) = std::pair(Severity::warning, Action::interrupted);
  const Index lasted_ms = report.findings.empty() ? 0 : report.findings.front().diagnosed_ms;
  if (lasted_ms / 2 >= announced_ms_ || fingerprint(report.findings) != fingerprint(suspicion_.findings)) {
    announced_ms_ = lasted_ms;
    has_new_suspicion_ = true;
  }
  suspicion_ = std::move(report);
}

Report WatchedProcess::suspicion() const {
  Report report = suspicion_;
  quote_source(directory_, policy_.source_map, report);
  return report;
}

// Tells of a stall that was cut short with this file. If there has been none, it warns of what could become one.
void WatchedProcess::take_leave(Attachment& attachment) {
  const Case found = assess();
  const auto is_foreign = [&](const Decision& decision) { return &found.origin_of(decision) != &attachment; };
  std::vector<Decision> cut_short = suspicions_in(found), risks = book_.news_in(found);
  std::erase_if(cut_short, is_foreign);
  std::erase_if(risks, [&](const Decision& decision) {
    return is_foreign(decision) || decision.response != Response::warn || !view_told(found.diagnosis, decision).usage;
  });
  if (has_stalled_) return;
  if (!cut_short.empty()) return hand_over(word_report(found.diagnosis, cut_short), Action::interrupted);
  if (has_had_errors_) return;
  if (!risks.empty()) return tell(found, risks);
  const WaitGraph& graph = found.diagnosis.graph;
  for (std::size_t view = 0; view < graph.views.size(); ++view)
    if (found.origins[view] == &attachment && (graph.views[view].usage || graph.views[view].evidence == Evidence::dump))
      for (const std::string& note : word_notes(graph, view)) spdlog::info("{}", printable(note));
}

std::optional<Status> WatchedProcess::status() const {
  if (std::ranges::all_of(attachments_, &Attachment::has_left)) return std::nullopt;
  Status status{.process = peer_.process, .name = peer_.name, .rank = peer_.rank};
  for (const Attachment& attachment : attachments_)
    if (!attachment.has_left()) attachment.source().describe(status);
  join_kernels(status.kernels);
  if (!suspicion_.findings.empty()) status.raise_to(State::suspect);
  if (is_left_stalled_ || !to_abort_.empty() || (sampling_ && sampling_->fallback) ||
      std::ranges::any_of(attachments_, &Attachment::is_aborted))
    status.raise_to(State::stalled);
  return status;
}

Peer WatchedProcess::describe() const {
  using Activity = RankState::Activity;
  const std::optional<Status> now = status();
  if (!now || (has_known_the_host_ && !any_source(&EvidenceSource::knows_the_host))) return last_seen_;
  const bool has_lasted = std::ranges::any_of(now->kernels, [](const KernelStatus& kernel) {
    return kernel.waiting != 0 || std::chrono::milliseconds(kernel.running_ms) >= suspicious_silence;
  });
  Peer peer = peer_;
  peer.state = state_text(*now);
  peer.doing.activity = has_lasted                  ? Activity::in_kernel
                        : now->state == State::idle ? Activity::on_host
                                                    : Activity::working;
  for (const Attachment& attachment : attachments_)
    if (!attachment.has_left()) attachment.source().describe_host(peer);
  if (!peer.doing.waits.empty()) peer.state = "in " + collective_text(peer.doing.waits.front());
  return peer;
}

std::optional<Duration> WatchedProcess::since_leaving() const {
  if (!std::ranges::all_of(attachments_, &Attachment::has_left)) return std::nullopt;
  return std::chrono::steady_clock::now() - left_at_;
}

std::string WatchedProcess::ras_address() const {
  for (const Attachment& attachment : attachments_)
    if (attachment.source().knows_the_host()) return attachment.source().ras_address();
  return "";
}

bool WatchedProcess::any_source(bool (EvidenceSource::*holds)() const) const {
  return std::ranges::any_of(attachments_,
                             [&](const Attachment& each) { return !each.has_left() && (each.source().*holds)(); });
}

bool WatchedProcess::has_dumps_armed() const {
  return std::ranges::any_of(attachments_, [](const Attachment& attachment) {
    return attachment.source().sample_cost() == EvidenceSource::SampleCost::ends_the_context;
  });
}

}  // namespace warpdog
