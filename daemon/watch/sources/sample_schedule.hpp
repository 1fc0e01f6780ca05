// When a process is sampled unasked. Every attach leaks about 20 MB of GPU memory until the process ends, so the
// samples of a healthy job grow only with the logarithm of its longest wait.
#pragma once

#include <map>

#include "instrumentation/model/launch.hpp"

namespace warpdog {

class SampleSchedule {
 public:
  static constexpr Duration usual_first_wait = std::chrono::seconds(3),
                            wait_with_little_memory = std::chrono::seconds(60);
  static constexpr std::uint64_t little_memory = std::uint64_t{512} << 20;

  explicit SampleSchedule(Duration first_wait) : wait_(first_wait) {}

  // `unfinished` is the launch log's oldest work in each stream. Work that has ended since its sample was healthy, so
  // the next waits twice as long.
  void update(const std::vector<Launch>& unfinished, std::uint64_t free_memory) {
    free_memory_ = free_memory;
    Duration longest{};
    std::erase_if(sampled_at_, [&](const auto& entry) {
      const bool has_ended = std::ranges::count(unfinished, entry.first, &Launch::number) == 0;
      if (has_ended) longest = std::max(longest, entry.second);
      return has_ended;
    });
    wait_ = std::clamp(2 * longest, wait_, most_growth * wait_);
  }

  // For work that has had no sample.
  [[nodiscard]] Duration wait() const {
    return free_memory_ < little_memory ? std::max(wait_, wait_with_little_memory) : wait_;
  }

  [[nodiscard]] bool is_due(const std::vector<Launch>& unfinished) const {
    return std::ranges::any_of(unfinished, [&](const Launch& launch) {
      const auto last = sampled_at_.find(launch.number);
      return waited(launch) >= std::max(wait(), last != sampled_at_.end() ? 2 * last->second : Duration::zero());
    });
  }

  void note_sample(const std::vector<Launch>& unfinished) {
    for (const Launch& launch : unfinished) sampled_at_[launch.number] = waited(launch);
  }

  [[nodiscard]] bool has_sampled(const Launch& launch) const { return sampled_at_.contains(launch.number); }

 private:
  static Duration waited(const Launch& launch) { return launch.run_time.value_or(RunTime{}).without_progress; }

  // One long wait, as for a checkpoint, must not leave the job unwatched for as long.
  static constexpr int most_growth = 4;

  Duration wait_;
  std::uint64_t free_memory_ = little_memory;
  std::map<LaunchNumber, Duration> sampled_at_;
};

}  // namespace warpdog
