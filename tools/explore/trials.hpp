// Runs a command under many schedules, side by side, each with a watchdog of its own and no input or output.
#pragma once

#include <warpdog/layout/schedule.hpp>

#include "daemon/watch/watchdog.hpp"

namespace warpdog {

using Schedule = layout::schedule;

struct Trial {
  std::size_t number = 0;  // in its search
  Schedule schedule;
  Report report;
  int status = 0;  // as waitpid gives it
  layout::executor::totals totals{};
  Duration took{};
  bool is_unfinished = false;  // the search had to end it; the report has what was suspected by then
  std::string last_kernel;     // that was running then, if any

  [[nodiscard]] bool has_hung() const { return is_unfinished || has_errors(report); }
  [[nodiscard]] bool has_failed() const { return has_hung() || status != 0; }
};

class Trials {
 public:
  using Clock = std::chrono::steady_clock;
  using Plan = std::function<Schedule(std::size_t)>;
  using Judge = std::function<bool(const Trial&)>;

  Trials(std::vector<std::string> command, std::size_t at_once);
  ~Trials();

  // Tries the first `count` schedules of the plan, and returns the earliest that `is_wanted`, whichever ends first.
  std::optional<Trial> find(std::size_t count, const Plan& plan, const Judge& is_wanted);
  std::optional<Trial> run(const Schedule& schedule);

  // Past the deadline, or after an interrupt, no run is started.
  [[nodiscard]] bool is_cut_off() const { return is_interrupted_ || Clock::now() >= deadline; }
  [[nodiscard]] bool is_interrupted() const { return is_interrupted_; }

  Policy policy;
  Clock::time_point deadline = Clock::time_point::max();
  // How long past the deadline a run may go on, before it is ended and judged as unfinished. With none, it is ended at
  // the deadline and not judged, so the caller must not take its absence for a pass.
  std::optional<Duration> grace;

 private:
  struct Run {
    std::size_t number = 0;
    pid_t id = 0;
    Clock::time_point started = Clock::now();
    Trial trial;
    std::optional<Watchdog> watchdog;
  };

  void start(std::size_t number, const Schedule& schedule);
  void await_signal();
  void end(Run& run);
  [[nodiscard]] Clock::time_point last_moment() const { return grace ? deadline + *grace : deadline; }

  std::vector<std::string> command_;
  std::size_t at_once_;
  boost::asio::io_context io_{1};
  boost::asio::signal_set signals_{io_, SIGCHLD, SIGINT, SIGTERM};
  std::list<Run> runs_;
  bool is_interrupted_ = false;
};

}  // namespace warpdog
