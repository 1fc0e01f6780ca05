// Keeps the executor log, and does what the watchdog asks for in it.
#pragma once

#include <set>

#include <warpdog/detail/board_file.hpp>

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
  // After each stretch of running. `grids` are those that may run. True if they are to trap.
  bool attend(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host);

 private:
  void tell_the_time(Scheduler& scheduler, std::span<const Grid* const> grids);
  bool conclude(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host);
  [[nodiscard]] bool has_watchdog() const;

  detail::shared_file<layout::executor::log> file_;
  layout::executor::log& log_ = file_.get();
  detail::descriptor link_;
  std::set<word> grid_sizes_;
  word answered_ = 0;
  word circling_since_ = 0;
};

}  // namespace warpdog::cpu
