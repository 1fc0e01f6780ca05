// One process's CPU executor: its running kernels, and samples of their threads.
#pragma once

#include <warpdog/detail/board_file.hpp>

#include "daemon/policy/policy.hpp"
#include "daemon/watch/sources/source.hpp"
#include "instrumentation/executor/reader.hpp"

namespace warpdog {

class ExecutorSource : public EvidenceSource {
 public:
  // Throws std::runtime_error unless the file is a log of this version that cannot shrink. Its totals are added to
  // `totals` when it finishes.
  ExecutorSource(detail::descriptor log, const Policy& policy, layout::executor::totals& totals);

  bool poll(Duration elapsed, bool job_is_stopped) override;
  [[nodiscard]] Snapshot snapshot() const override;
  void describe(Status& status) override { describe_running(clocks_.launches, status); }

  void follow_policy() override {
    std::tie(options_, alarm_) = std::pair(policy_.diagnosis_options(), RunAlarm(policy_.run_limits()));
  }

  [[nodiscard]] bool is_timed() const override { return !clocks_.launches.empty(); }
  void note_progress(bool in_this_process) override;

  [[nodiscard]] SampleCost sample_cost() const override { return SampleCost::harmless; }
  void request_sample(Need need) override;
  [[nodiscard]] bool is_sampling() const override { return unanswered_.has_value(); }

  [[nodiscard]] bool can_trap() const override { return true; }
  void trap() override;
  void let_through(const Divergence& divergence) override;
  void finish() override;

 private:
  void time_launches(Duration passed);
  void time_stall(Duration passed);
  void ask();
  [[nodiscard]] bool is_sample_outdated() const;

  detail::shared_file<layout::executor::log> file_;
  layout::executor::log& log_ = file_.get();
  layout::executor::totals& totals_;
  const Policy& policy_;
  DiagnosisOptions options_;
  RunAlarm alarm_;

  layout::word clock_ = 0, stalled_since_ = 0, taken_ = 0;
  DeviceView clocks_;                           // the running launches, with their times
  std::map<layout::word, layout::word> begun_;  // by their ids, on the logical clock
  Duration stalled_{}, next_sample_{};
  std::optional<Snapshot> sample_;
  layout::word sampled_stall_ = 0;      // `stalled_since_`, when that was taken
  bool holds_a_barrier_ = false;        // the executor does, at a divergent __syncthreads()
  std::optional<Duration> unanswered_;  // for which a request has been
};

}  // namespace warpdog
