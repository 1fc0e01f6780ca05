// Keeps the executor log, and does what the watchdog asks for in it.
#pragma once

#include <set>

#include <warpdog/detail/link.hpp>

#include "picture.hpp"

namespace warpdog::cpu {

// The host threads that wait for the device.
struct Blocked {
  std::size_t threads = 0;
  const char* call = "";
};

class Witness {
 public:
  Witness();

  void note_launch(const Grid& grid, bool has_raced);
  void note_together(std::span<const Grid* const> grids);
  // After each stretch of running. `grids` are those that may run. True if they are to trap.
  bool attend(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host);

 private:
  void tell_the_time(Scheduler& scheduler, std::span<const Grid* const> grids);
  bool conclude(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host);
  void look_for_the_watchdog(bool at_once);

  detail::shared_file<layout::executor::log> file_;
  layout::executor::log& log_ = file_.get();
  std::optional<detail::watchdog_link> link_;
  std::chrono::steady_clock::time_point looked_;
  bool has_watchdog_ = false;
  std::set<word> grid_sizes_;
  word answered_ = 0;
  word circling_since_ = 0;
};

}  // namespace warpdog::cpu
