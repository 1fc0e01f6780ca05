// The watchdog's side of a launch log: how long each launch has been running.
#pragma once

#include "instrumentation/launches/log.hpp"
#include "instrumentation/snapshot.hpp"

namespace warpdog::launches {

struct Timed {
  word serial = 0;
  Kernel kernel;
  Index sms = 0;  // of its GPU, if its occupancy is known
  Duration running{};
};

class Reader {
 public:
  // Time counts only while the process is seen to run.
  void update(const Log& log, Duration elapsed);
  // Whether the host may have seen the last picture's launches end.
  [[nodiscard]] bool is_outdated(const Log& log) const;
  // The kernels have shown in another way that they progress.
  void restart_clocks();

  [[nodiscard]] const std::vector<Timed>& launches() const { return launches_; }
  [[nodiscard]] const std::vector<std::string>& host_calls() const { return host_calls_; }

 private:
  word sequence_ = 0, waits_ended_ = 0, waits_ended_before_ = 0;
  Duration uncounted_{};
  std::vector<Timed> launches_;
  std::vector<std::string> host_calls_;
};

// All that the log alone can say about a launch that has run too long.
Snapshot snapshot_of(const Timed& overdue, const std::vector<std::string>& host_calls);

}  // namespace warpdog::launches
