// The watchdog's side of a launch log: how long each launch has been running.
#pragma once

#include "instrumentation/interposer/log.hpp"
#include "instrumentation/model/snapshot.hpp"

namespace warpdog::interposer {

class Reader {
 public:
  // Time counts only while the process is seen to run.
  void update(const Log& log, Duration elapsed);
  // Whether the host may have seen the launches end that were last read.
  [[nodiscard]] bool is_outdated(const Log& log) const;
  // A board of the process has shown progress.
  void note_progress();

  // The oldest first.
  [[nodiscard]] const std::vector<Launch>& launches() const { return view_.launches; }
  [[nodiscard]] Snapshot snapshot() const { return {{view_}, host_threads_}; }

 private:
  word sequence_ = 0, waits_ended_ = 0, waits_ended_before_ = 0;
  Duration uncounted_{};
  DeviceView view_{.evidence = Evidence::launch_log};
  std::vector<HostThread> host_threads_;
};

}  // namespace warpdog::interposer
