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

  [[nodiscard]] bool has_hung() const { return has_errors(report); }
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

  // Past the deadline, or after an interrupt, runs are ended and count for nothing.
  [[nodiscard]] bool is_cut_off() const { return is_interrupted_ || Clock::now() >= deadline; }
  [[nodiscard]] bool is_interrupted() const { return is_interrupted_; }

  Policy policy;
  Clock::time_point deadline = Clock::time_point::max();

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

  std::vector<std::string> command_;
  std::size_t at_once_;
  boost::asio::io_context io_{1};
  boost::asio::signal_set signals_{io_, SIGCHLD, SIGINT, SIGTERM};
  std::list<Run> runs_;
  bool is_interrupted_ = false;
};

}  // namespace warpdog
