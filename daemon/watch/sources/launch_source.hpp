// One process's launch log: its unfinished work, and live samples of that or, if dumps are armed, a core dump.
#pragma once

#include <filesystem>
#include <future>

#include <warpdog/detail/board_file.hpp>

#include "daemon/policy/policy.hpp"
#include "daemon/watch/sources/host_stacks.hpp"
#include "daemon/watch/sources/live_samples.hpp"
#include "daemon/watch/sources/source.hpp"

namespace warpdog {

class LaunchSource : public EvidenceSource {
 public:
  // Throws std::runtime_error unless the file is a log of this version that cannot shrink.
  LaunchSource(detail::descriptor log, pid_t process, const Policy& policy);

  bool poll(Duration elapsed, bool job_is_stopped) override;
  [[nodiscard]] Snapshot snapshot() const override;
  void describe(Status& status) override { describe_running(reader_.launches(), status); }

  void follow_policy() override;

  [[nodiscard]] bool knows_the_host() const override { return true; }
  void describe_host(Peer& peer) override;
  void request_stacks() override { stacks_.request(); }
  [[nodiscard]] bool is_reading_stacks() const override { return stacks_.is_busy(); }
  [[nodiscard]] std::string ras_address() const override;

  [[nodiscard]] bool is_timed() const override { return !reader_.launches().empty(); }
  void note_progress(bool in_this_process) override;

  [[nodiscard]] SampleCost sample_cost() const override;
  void request_sample(Need need) override;
  void insist_on_sample() override {
    if (live_) live_->insist();
  }
  [[nodiscard]] bool is_sampling() const override { return is_dumping() || (live_ && live_->is_requested()); }
  [[nodiscard]] bool holds_device() const override { return live_ && live_->holds_devices(); }

  // The process has ended, so any dump of it is whole.
  void finish() override;

 private:
  [[nodiscard]] bool is_dumping() const { return dump_idle_ || reading_.valid(); }
  void start_reading();
  [[nodiscard]] std::filesystem::path file_of(const char* kind) const;

  detail::shared_file<interposer::Log> file_;
  pid_t process_;
  const Policy& policy_;
  std::filesystem::path dumps_;  // empty unless they are armed
  interposer::Reader reader_;
  std::optional<LiveSamples> live_;
  HostStacks stacks_;
  RunAlarm run_alarm_{{}}, silence_alarm_{{}};

  std::optional<Duration> dump_idle_;  // while one is being written: since it last grew
  std::uintmax_t dump_size_ = 0;
  std::future<std::vector<DeviceView>> reading_;  // it takes seconds, in which the other processes are still watched
  std::vector<DeviceView> dumped_;
};

}  // namespace warpdog
