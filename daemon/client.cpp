#include "daemon/client.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "daemon/diagnosis/warnings.hpp"
#include "daemon/report/source.hpp"
#include "daemon/sealed.hpp"
#include "instrumentation/board/habits.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

layout::board& current(layout::board& board) {
  if (board.magic != layout::board_magic || board.version != layout::board_version)
    throw std::runtime_error(fmt::format("its board is not of version {}", layout::board_version));
  return board;
}

const char* ran_on(const Device& device) { return device.is_cpu_executor ? "cpu-executor" : "gpu"; }

bool can_recover(const Snapshot& snapshot, const Diagnosis& diagnosis) {
  // Only waits can be cancelled, and a block that is in none would keep the kernel from ending.
  const auto runs = [](const Suspect& suspect) { return suspect.state == "running" || suspect.state == "unknown"; };
  if (std::ranges::any_of(diagnosis.finding.culprits, runs) || std::ranges::any_of(diagnosis.finding.candidates, runs))
    return false;
  return std::ranges::all_of(diagnosis.waits, [&](std::size_t wait) {
    return std::ranges::all_of(snapshot.waits[wait].waiters, &Waiter::recoverable);
  });
}

}  // namespace

Client::Client(detail::descriptor board, pid_t process, const Policy& policy, const ReportSink& sink,
               Locator end_with_lines)
    : policy_(policy),
      sink_(sink),
      end_with_lines_(std::move(end_with_lines)),
      process_(process),
      file_(sealed(std::move(board), sizeof(layout::board), "board")),
      inquiry_(current(file_.board())) {}

void Client::poll(Duration elapsed, bool job_is_stopped) {
  if (is_being_located_) return;
  now_ += elapsed;
  if (kill_at_ && now_ >= *kill_at_) {
    spdlog::warn("process {} has not ended {} after the abort; killing it", process_.id(),
                 duration_text(policy_.grace));
    process_.kill();
    kill_at_.reset();
  }
  if (const auto snapshot = inquiry_.step(job_is_stopped ? 0ns : elapsed)) consider(*snapshot);
}

void Client::finish() {
  if (has_stalled_) return;
  const Habits habits = board::read_habits(file_.board());
  Report report{.ran_on = ran_on(habits.device),
                .device = habits.device.name,
                .findings = warn_of(habits, policy_.smallest_gpu),
                .notes = habits.notes};
  std::erase_if(report.findings, [&](const Finding& finding) { return policy_.suppresses(finding); });
  for (Finding& finding : report.findings) finding.process = process_.id();
  quote_source(process_.directory(), report);
  if (!report.findings.empty()) return sink_(std::move(report));
  for (const std::string& note : report.notes) spdlog::info("{}", note);
}

void Client::consider(const Snapshot& snapshot) {
  const std::vector<Diagnosis> news = news_in(snapshot);
  if (!news.empty()) {
    if (is_settled(news, snapshot.time)) act_on(snapshot, std::exchange(pending_, {}));
    return;
  }
  pending_.clear();
  // A wait that has been healthy for long is looked at less often.
  Duration longest{};
  for (const Wait& wait : snapshot.waits) longest = std::max(longest, wait.waited);
  inquiry_.rest(longest > 100ms ? 10ms : 0ms);
}

std::vector<Diagnosis> Client::news_in(const Snapshot& snapshot) {
  std::vector<Diagnosis> news;
  for (Diagnosis& diagnosis : diagnose(snapshot, policy_.stall_timeout)) {
    Finding& finding = diagnosis.finding;
    if (finding.kind == Kind::starved && policy_.starving_is_a_stall) finding.warning = false;
    const Signature signature(finding.kind, finding.kernel, finding.site);
    const bool suppressed = policy_.suppresses(finding);
    if (!(suppressed || known_.contains(signature)) || !dismiss(snapshot, diagnosis))
      news.push_back(std::move(diagnosis));
    else if (known_.insert(signature).second)
      spdlog::info("suppressed {} at {}", name_of(finding.kind), printable(site_text(finding.site)));
  }
  return news;
}

// A proof may come before the last waiter or culprit has got there, so the picture is given a moment to complete.
bool Client::is_settled(const std::vector<Diagnosis>& news, Duration time) {
  constexpr Duration longest = 50ms;
  if (pending_.empty()) pending_since_ = time;
  const bool same = std::ranges::equal(news, pending_, [](const Diagnosis& a, const Diagnosis& b) {
    return a.finding.waiters == b.finding.waiters && a.finding.culprits == b.finding.culprits &&
           a.finding.candidates.empty();
  });
  pending_ = news;
  return same || time - pending_since_ >= longest;
}

// Lets the threads at a divergent barrier go on as they would unchecked. False if that cannot be done.
bool Client::dismiss(const Snapshot& snapshot, const Diagnosis& diagnosis) {
  return std::ranges::all_of(diagnosis.waits, [&](std::size_t wait) {
    return snapshot.waits[wait].divergence == 0 || inquiry_.dismiss(snapshot.waits[wait].divergence);
  });
}

void Client::act_on(const Snapshot& snapshot, const std::vector<Diagnosis>& news) {
  Report report{.ran_on = ran_on(snapshot.device), .device = snapshot.device.name, .notes = snapshot.notes};
  bool must_abort = false;
  std::set<layout::word> to_cancel;
  std::string verdict;
  for (const Diagnosis& diagnosis : news) {
    Finding& finding = report.findings.emplace_back(diagnosis.finding);
    Duration longest{};
    for (const std::size_t wait : diagnosis.waits) longest = std::max(longest, snapshot.waits[wait].waited);
    finding.diagnosed_ms = static_cast<Index>(longest / 1ms);
    finding.process = process_.id();
    has_stalled_ |= !finding.warning;

    if (finding.warning || policy_.on_stall == OnStall::report) {
      known_.insert({finding.kind, finding.kernel, finding.site});
      if (dismiss(snapshot, diagnosis)) continue;
      report.notes.emplace_back("aborted after all: the table of divergent barriers that may go on is full");
      must_abort = true;
    } else if (policy_.on_stall == OnStall::recover && can_recover(snapshot, diagnosis)) {
      for (const std::size_t wait : diagnosis.waits)
        to_cancel.insert(snapshot.kernels[snapshot.waits[wait].kernel].handle);
      verdict += fmt::format("{}{}: {} ({})", verdict.empty() ? "" : "; ", name_of(finding.kind), finding.summary,
                             site_text(finding.site));
    } else {
      if (policy_.on_stall == OnStall::recover)
        report.notes.emplace_back(
            "cannot recover: that needs every stalled block to be in a wait, with on_stall::recover");
      must_abort = true;
    }
  }
  for (Finding& finding : report.findings)
    finding.action = must_abort ? "aborted" : to_cancel.empty() || finding.warning ? "none" : "recovered";
  is_being_located_ =
      must_abort && std::ranges::count(report.findings, Kind::runaway, &Finding::kind) != 0 && end_with_lines_(report);
  if (is_being_located_) return;
  quote_source(process_.directory(), report);
  sink_(std::move(report));

  if (must_abort) {
    inquiry_.trap();
    // Armed, the driver writes a dump of the trap first.
    kill_at_ = now_ + policy_.grace + (policy_.dumps ? policy_.dump_patience : 0s);
  } else if (!to_cancel.empty()) {
    inquiry_.cancel(to_cancel, printable(verdict));
  }
}

}  // namespace warpdog
