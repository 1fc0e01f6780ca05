// The live samples of one process: it takes them when they are due, and keeps the last for as long as the work that it
// shows has not ended.
#pragma once

#include "daemon/policy/policy.hpp"
#include "daemon/watch/sources/examination.hpp"
#include "daemon/watch/sources/sample_schedule.hpp"
#include "instrumentation/interposer/reader.hpp"

namespace warpdog {

class LiveSamples {
 public:
  LiveSamples(interposer::Log& log, const interposer::Reader& reader, pid_t process, const Policy& policy);
  LiveSamples(const LiveSamples&) = delete;
  LiveSamples& operator=(const LiveSamples&) = delete;
  ~LiveSamples() { sampler_->call_off(); }

  // After the launch log's reader, with the real time and that which it has counted. True if samples have come or gone.
  bool poll(Duration elapsed, Duration passed);
  void request(sampler::Depth depth);
  void insist() { is_insisted_on_ = true; }
  [[nodiscard]] bool is_requested() const { return requested_.has_value(); }
  [[nodiscard]] bool holds_devices() const { return sampler_->holds_devices(); }
  // An attach that the driver does not answer holds up the launch log too.
  [[nodiscard]] bool is_stuck() const { return last_.failure && last_.failure->kind == Gap::Kind::attach_unanswered; }

  void note_progress(bool in_this_process);
  // The process has ended.
  void finish();

  // Puts samples in the place of what the launch log only guesses at.
  void add_to(Snapshot& of_the_log) const;

 private:
  void start(sampler::Depth depth);
  void conclude(Examination found);
  [[nodiscard]] std::optional<Gap> obstacle() const;
  [[nodiscard]] bool is_sampled_work_unfinished() const;
  [[nodiscard]] bool has_passed_stall_timeout() const;
  [[nodiscard]] bool may_be_fed() const;
  [[nodiscard]] bool holds_work_back() const;
  [[nodiscard]] bool is_sealed() const;
  void give_orders();

  interposer::Log& log_;
  const interposer::Reader& reader_;
  pid_t process_;
  const Policy& policy_;
  std::shared_ptr<sampler::Reader> sampler_;
  SampleSchedule schedule_;

  std::optional<sampler::Depth> requested_;
  Duration requested_for_{};
  bool is_insisted_on_ = false;
  std::optional<std::uint32_t> busy_streams_then_;  // at the first sample of the work that is unfinished
  std::future<Examination> running_;
  sampler::Depth running_depth_{};
  std::optional<interposer::word> calls_at_start_;
  Examination last_;
  bool is_sealed_ = false;
  Duration age_{};                           // of the last
  Duration since_progress_{};                // anywhere in the job
  std::map<LaunchId, RunTime> running_for_;  // at least
  std::set<Gap::Kind> told_;
};

}  // namespace warpdog
