#include "daemon/board_client.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "daemon/diagnosis/warnings.hpp"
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

Report report_of(const Snapshot& snapshot, const std::vector<Diagnosis>& diagnoses) {
  Report report{.ran_on = ran_on(snapshot.device), .device = snapshot.device.name, .notes = snapshot.notes};
  for (const Diagnosis& diagnosis : diagnoses) {
    Duration longest{};
    for (const std::size_t wait : diagnosis.waits) longest = std::max(longest, snapshot.waits[wait].waited);
    report.findings.emplace_back(diagnosis.finding).diagnosed_ms = static_cast<Index>(longest / 1ms);
  }
  return report;
}

std::vector<KernelStatus> kernels_with_waiters(const Snapshot& snapshot) {
  std::map<std::size_t, std::pair<Ranges, Duration>> waiting;
  for (const Wait& wait : snapshot.waits) {
    auto& [blocks, longest] = waiting[wait.kernel];
    for (const Waiter& waiter : wait.waiters) blocks += waiter.block;
    longest = std::max(longest, wait.waited);
  }
  std::vector<KernelStatus> kernels;
  for (const auto& [index, waits] : waiting) {
    const Kernel& kernel = snapshot.kernels[index];
    const std::size_t waiters = count(waits.first);
    kernels.push_back({kernel.name, kernel.grid, static_cast<Index>(waits.second / 1ms),
                       std::max(kernel.running.size(), waiters) - waiters, waiters, count(kernel.exited),
                       count(kernel.not_started)});
  }
  return kernels;
}

}  // namespace

BoardClient::BoardClient(detail::descriptor board, Process process, const Policy& policy, Siblings siblings)
    : Member(std::move(process), policy),
      siblings_(std::move(siblings)),
      file_(sealed(std::move(board), sizeof(layout::board), "board")),
      inquiry_(current(file_.board())) {}

void BoardClient::poll(Duration elapsed, bool job_is_stopped) {
  if (is_being_located_) return;
  now_ += elapsed;
  if (kill_at_ && now_ >= *kill_at_) {
    spdlog::warn("process {} has not ended {} after the abort; killing it", process().id(),
                 duration_text(policy_.grace));
    process().kill();
    kill_at_.reset();
  }
  if (const auto snapshot = inquiry_.step(job_is_stopped ? 0ns : elapsed)) consider(*snapshot);
  if (!kernels_.empty() && !must_abort_ && now_ - seen_at_ > 200ms && inquiry_.is_outdated()) consider({});
}

void BoardClient::describe(Status& status) {
  const board::Pace pace = meter_.measure(file_.board());
  status.beating += pace.beating;
  status.steps_per_second = std::max(status.steps_per_second, pace.steps_per_second);
  status.kernels.insert(status.kernels.begin(), kernels_.begin(), kernels_.end());
  status.state = std::max(status.state, must_abort_ || is_left_stalled_ ? State::stalled
                                        : !kernels_.empty()             ? State::waiting
                                        : pace.beating != 0             ? State::running
                                                                        : State::idle);
}

void BoardClient::finish() {
  if (inquiry_.is_outdated()) suspect();
  if (tell_of_interruption() || has_stalled_) return;
  const Habits habits = board::read_habits(file_.board());
  Report report{.ran_on = ran_on(habits.device),
                .device = habits.device.name,
                .findings = warn_of(habits, policy_.smallest_gpu),
                .notes = habits.notes};
  std::erase_if(report.findings, [&](const Finding& finding) { return policy_.suppresses(finding); });
  if (!report.findings.empty()) return tell(std::move(report));
  for (const std::string& note : report.notes) spdlog::info("{}", note);
}

void BoardClient::consider(const Snapshot& snapshot) {
  seen_at_ = now_;
  kernels_ = kernels_with_waiters(snapshot);
  const std::vector<Diagnosis> news = news_in(snapshot);
  if (!news.empty()) {
    if (is_settled(news, snapshot.time)) judge(snapshot, std::exchange(pending_, {}));
    return;
  }
  pending_.clear();
  Duration longest{};
  for (const Wait& wait : snapshot.waits) longest = std::max(longest, wait.waited);
  keep_suspicion(snapshot, longest);
  // A wait that has been healthy for long is looked at less often.
  if (!snapshot.waits.empty()) inquiry_.rest(longest > 100ms ? 10ms : 0ms);
}

void BoardClient::keep_suspicion(const Snapshot& snapshot, Duration longest_wait) {
  if (longest_wait < suspicious || is_left_stalled_) return suspect();
  if (now_ - suspected_at_ < 100ms) return;
  suspected_at_ = now_;
  std::vector<Diagnosis> found = diagnose(snapshot, suspicious);
  std::erase_if(found, [](const Diagnosis& diagnosis) { return diagnosis.finding.warning; });
  suspect(report_of(snapshot, found));
}

std::vector<Diagnosis> BoardClient::news_in(const Snapshot& snapshot) {
  std::vector<Diagnosis> news;
  is_left_stalled_ = false;
  for (Diagnosis& diagnosis : diagnose(snapshot, policy_.stall_timeout)) {
    Finding& finding = diagnosis.finding;
    if (finding.kind == Kind::starved && policy_.starving_is_a_stall) finding.warning = false;
    const Signature signature(finding.kind, finding.warning, finding.kernel, finding.site);
    const bool suppressed = policy_.suppresses(finding);
    is_left_stalled_ |= !suppressed && !finding.warning && known_.contains(signature);
    if (!(suppressed || known_.contains(signature)) || !dismiss(snapshot, diagnosis))
      news.push_back(std::move(diagnosis));
    else if (known_.insert(signature).second)
      spdlog::info("suppressed {} at {}", name_of(finding.kind), printable(site_text(finding.site)));
  }
  return news;
}

// A proof may come before the last waiter or culprit has got there, so the picture is given a moment to complete.
bool BoardClient::is_settled(const std::vector<Diagnosis>& news, Duration time) {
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
bool BoardClient::dismiss(const Snapshot& snapshot, const Diagnosis& diagnosis) {
  return std::ranges::all_of(diagnosis.waits, [&](std::size_t wait) {
    return snapshot.waits[wait].divergence == 0 || inquiry_.dismiss(snapshot.waits[wait].divergence);
  });
}

void BoardClient::judge(const Snapshot& snapshot, const std::vector<Diagnosis>& news) {
  Report report = report_of(snapshot, news);
  for (const Diagnosis& diagnosis : news) {
    const Finding& finding = diagnosis.finding;
    has_stalled_ |= !finding.warning;
    if (finding.warning || policy_.on_stall == OnStall::report) {
      known_.insert({finding.kind, finding.warning, finding.kernel, finding.site});
      is_left_stalled_ |= !finding.warning;
      if (dismiss(snapshot, diagnosis)) continue;
      report.notes.emplace_back("aborted after all: the table of divergent barriers that may go on is full");
      must_abort_ = true;
    } else if (policy_.on_stall == OnStall::recover && can_recover(snapshot, diagnosis)) {
      for (const std::size_t wait : diagnosis.waits)
        to_cancel_.insert(snapshot.kernels[snapshot.waits[wait].kernel].handle);
      reason_to_cancel_ += fmt::format("{}{}: {} ({})", reason_to_cancel_.empty() ? "" : "; ", name_of(finding.kind),
                                       finding.summary, site_text(finding.site));
    } else {
      if (policy_.on_stall == OnStall::recover)
        report.notes.emplace_back(
            "cannot recover: that needs every stalled block to be in a wait, with on_stall::recover");
      must_abort_ = true;
    }
  }
  for (Finding& finding : report.findings)
    finding.action = must_abort_ ? "aborted" : to_cancel_.empty() || finding.warning ? "none" : "recovered";
  is_being_located_ = must_abort_ && std::ranges::count(report.findings, Kind::runaway, &Finding::kind) != 0 &&
                      siblings_.end_with_lines(report);
  if (is_being_located_)
    suspect();
  else
    tell(std::move(report));
}

void BoardClient::act() {
  if (must_abort_) {
    inquiry_.trap();
    // Armed, the driver writes a dump of the trap first.
    kill_at_ = now_ + policy_.grace + (siblings_.have_dumps_armed() ? policy_.dump_patience : 0s);
  } else if (!to_cancel_.empty()) {
    inquiry_.cancel(std::exchange(to_cancel_, {}), printable(std::exchange(reason_to_cancel_, {})));
    kernels_.clear();
  }
}

}  // namespace warpdog
