// Keeps the executor log, and does what the watchdog asks for in it.
#pragma once

#include <set>

#include <warpdog/detail/link.hpp>

#include "memory_digest.hpp"
#include "state_dump.hpp"

namespace warpdog::cpu {

// The host threads that wait for the device.
struct Blocked {
  std::size_t threads = 0;
  const char* call = "";
};

class LogWriter {
 public:
  LogWriter();

  void note_launch(const Grid& grid, bool has_raced);
  void note_together(std::span<const Grid* const> grids);
  // Updates the log and answers the watchdog; call it after each Scheduler::run_for_a_while. `grids` are the kernels
  // that have begun and not ended. True if they are to trap.
  bool attend(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host);

 private:
  void tell_the_time(Scheduler& scheduler, std::span<const Grid* const> grids);
  void inspect_with_digest(Scheduler& scheduler, bool is_asked_for);
  bool conclude(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host);
  bool attend_to_divergence(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host);
  void time_stall_alone(Scheduler& scheduler);
  bool judge_alone(const Grid& first);
  void look_for_the_watchdog(bool at_once);

  detail::shared_file<layout::executor::log> file_;
  layout::executor::log& log_ = file_.get();
  std::optional<detail::watchdog_link> link_;
  std::chrono::steady_clock::time_point looked_;
  bool has_watchdog_ = false;
  std::set<word> grid_sizes_;
  word answered_ = 0;
  word divergent_dump_ = 0;  // the number of the dump that shows the divergent barrier, while that is held
  word circling_since_ = 0;
  std::optional<MemoryDigest> digest_;  // as the current inspection began, if it is one that may lead to a report
  bool wants_confirmation_ = false;     // the last inspection would have been a proof, had it had a digest

  // With no watchdog.
  using Verdict = detail::patience::verdict;
  word timed_stall_ = 0;  // the log's `stalled_since`
  std::chrono::steady_clock::time_point stall_began_;
  Verdict due_ = Verdict::wait;
  std::set<std::string> warned_of_;  // source lines, each of which gets one warning
};

}  // namespace warpdog::cpu
