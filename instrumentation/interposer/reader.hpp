// The watchdog's side of a launch log: for how long the oldest work of each stream has been unfinished.
#pragma once

#include <set>

#include "instrumentation/interposer/log.hpp"
#include "instrumentation/model/snapshot.hpp"

namespace warpdog::interposer {

class Reader {
 public:
  struct Host {
    std::uint64_t free_memory = ~std::uint64_t{0};
    bool is_shut = false, uses_mps = false;
    Duration queue_full_for{};
    std::size_t threads_that_wait = 0;  // for the device, and for nothing else
    std::optional<word> calls_made;     // if it has only kernels, as StateDump says
    word all_calls = 0;
    Duration since_last_call{};
    std::uint32_t side_streams = 0, busy_streams = 0, held_threads = 0;
    bool shares_memory = false, uses_thread_streams = false;
    std::vector<Membership> memberships;
  };

  // Time counts only while the process is seen to run, and the time that has counted is returned.
  Duration update(const Log& log, Duration elapsed);
  [[nodiscard]] bool is_stale(const Log& log) const;
  // While it is known that the log cannot be written, and that its work has not ended.
  void advance(Duration time);
  // Whether the host may have seen the launches end that were last read.
  [[nodiscard]] bool is_outdated(const Log& log) const;
  // A board of the process has shown progress.
  void note_progress();

  // The oldest first.
  [[nodiscard]] const std::vector<Launch>& launches() const { return view_.launches; }
  // Whether another stream has had unfinished work at the same time.
  [[nodiscard]] bool has_had_company(const Launch& launch) const { return in_company_.contains(launch.number); }
  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const std::vector<HostThread>& host_threads() const { return host_threads_; }
  [[nodiscard]] Snapshot snapshot() const { return {{view_}, host_threads_}; }

 private:
  word sequence_ = 0, waits_ended_ = 0, waits_ended_before_ = 0;
  Duration uncounted_{};
  DeviceView view_{.evidence = Evidence::launch_log};
  std::set<LaunchNumber> in_company_;
  Host host_;
  std::vector<HostThread> host_threads_;
};

}  // namespace warpdog::interposer
