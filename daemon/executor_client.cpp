#include "daemon/executor_client.hpp"

#include <spdlog/spdlog.h>

#include <warpdog/layout/names.hpp>

#include <warpdog/layout/access.hpp>

#include "daemon/diagnosis/diagnose.hpp"
#include "daemon/diagnosis/runaway.hpp"
#include "daemon/sealed.hpp"

namespace warpdog {

using namespace std::chrono_literals;

ExecutorClient::ExecutorClient(detail::descriptor log, Process process, const Policy& policy)
    : Member(std::move(process), policy), file_(sealed(std::move(log), sizeof(layout::executor::log), "executor log")) {
  if (log_.magic != layout::executor::log_magic || log_.version != layout::executor::log_version)
    throw std::runtime_error(fmt::format("its executor log is not of version {}", layout::executor::log_version));
  taken_ = layout::read(log_.taken);
}

void ExecutorClient::poll(Duration elapsed, bool job_is_stopped) {
  if (until_kill_) {
    if (*until_kill_ > 0s && (*until_kill_ -= elapsed) <= 0s) process().kill();
    return;
  }
  keep_time(job_is_stopped ? 0s : elapsed);
  const layout::word drawn = layout::read(log_.drawn);
  if (drawn == taken_) return;
  const Snapshot snapshot = executor::snapshot_of(log_);
  const bool is_a_hang = log_.picture.is_sealed != 0;
  layout::write(log_.taken, taken_ = drawn);
  const Reason reason = std::exchange(reason_, Reason::none);
  if (reason == Reason::runaway) {
    if (from_the_board_)
      for (Finding& finding : from_the_board_->findings) locate_runaway(finding, {snapshot});
    return finish();
  }
  const bool somebody_polls = snapshot.repeats_itself || std::ranges::any_of(snapshot.waits, &Wait::is_poll);
  if (reason == Reason::suspicious && !is_a_hang)
    return suspect(somebody_polls && !is_left_stalled_ ? report_on(snapshot) : Report{});
  if (is_a_hang || reason == Reason::overdue || (stalled_ >= policy_.stall_timeout && somebody_polls))
    consider(snapshot, reason);
  if (reason == Reason::overdue) running_.clear();
  stalled_ = {};
}

// Time counts only as far as it passes both here and on the logical clock.
void ExecutorClient::keep_time(Duration elapsed) {
  const layout::word clock = layout::read(log_.clock), since = layout::read(log_.stalled_since);
  const Duration passed(
      std::min<layout::word>(clock - std::exchange(clock_, clock), static_cast<layout::word>(elapsed.count())));
  if (since != std::exchange(stalled_since_, since) || since == 0) {
    stalled_ = {};
    next_suspicion_ = suspicious;
    is_left_stalled_ = false;
    suspect();
  } else if ((stalled_ += passed) >= next_suspicion_) {
    next_suspicion_ *= 2;
    ask(Reason::suspicious);
  }
  if (stalled_ >= policy_.stall_timeout) ask(Reason::stalled);
  if (policy_.kernel_timeouts.empty()) return;

  std::map<layout::word, Duration> running;
  for (const layout::executor::launch& launch : log_.running) {
    if (launch.id == 0) break;
    const Duration time = running[launch.begun] = running_[launch.begun] + passed;
    const KernelTimeout* rule = policy_.timeout_for(layout::read_text(launch.name));
    if (rule != nullptr && time >= rule->time.value_or(Duration::max())) ask(Reason::overdue);
  }
  running_ = std::move(running);
}

void ExecutorClient::ask(Reason reason) {
  if (reason_ == Reason::none) layout::write(log_.asked, log_.asked + 1);
  reason_ = std::max(reason_, reason);
}

void ExecutorClient::note_progress(bool in_this_process) {
  if (in_this_process) running_.clear();
}

void ExecutorClient::describe(Status& status) {
  for (const layout::executor::launch& launch : log_.running) {
    if (launch.id == 0) break;
    status.kernels.push_back(
        {layout::demangled(layout::read_text(launch.name)), {launch.grid[0], launch.grid[1], launch.grid[2]}});
    status.state = std::max(status.state, must_abort_ || is_left_stalled_ ? State::stalled : State::running);
  }
}

bool ExecutorClient::end_with_lines(Report& report) {
  if (must_abort_ || from_the_board_) return false;
  from_the_board_ = report;
  ask(Reason::runaway);
  return true;
}

void ExecutorClient::finish() {
  if (auto report = std::exchange(from_the_board_, std::nullopt)) return conclude(std::move(*report));
  if (layout::read(log_.stalled_since) == stalled_since_) tell_of_interruption();
}

Report ExecutorClient::report_on(const Snapshot& snapshot) const {
  Report report{.ran_on = "cpu-executor", .device = snapshot.device.name, .notes = snapshot.notes};
  for (Diagnosis& diagnosis : diagnose(snapshot, Duration::max()))
    report.findings.emplace_back(std::move(diagnosis.finding)).diagnosed_ms = static_cast<Index>(stalled_ / 1ms);
  return report;
}

void ExecutorClient::consider(const Snapshot& snapshot, Reason reason) {
  Report report = report_on(snapshot);
  if (reason == Reason::overdue) report.notes.emplace_back("a kernel has run for longer than --kernel-timeout allows");
  for (Finding& finding : std::exchange(report.findings, {})) {
    if (!known_.emplace(finding.kind, finding.kernel, finding.site).second && report.findings.empty()) continue;
    finding.action = policy_.on_stall == OnStall::report ? "none" : "aborted";
    if (policy_.suppresses(finding))
      spdlog::info("suppressed {} at {}", name_of(finding.kind), printable(site_text(finding.site)));
    else
      report.findings.push_back(std::move(finding));
  }
  if (!report.findings.empty()) conclude(std::move(report));
}

void ExecutorClient::conclude(Report report) {
  must_abort_ = report.findings.front().action == "aborted";
  is_left_stalled_ = !must_abort_;
  tell(std::move(report));
}

void ExecutorClient::act() {
  if (!must_abort_) return;
  layout::write(log_.trap, 1);
  until_kill_ = policy_.grace;
}

}  // namespace warpdog
