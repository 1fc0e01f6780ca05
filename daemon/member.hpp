// A board or log of one process, as its job sees it.
#pragma once

#include <functional>

#include "daemon/policy.hpp"
#include "daemon/process.hpp"
#include "daemon/status.hpp"

namespace warpdog {

class Member {
 public:
  // A stall that has lasted this long is worth a report, should somebody else end it.
  static constexpr Duration suspicious = std::chrono::seconds(1);

  Member(Process process, const Policy& policy) : policy_(policy), process_(std::move(process)) {}
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  virtual ~Member() = default;

  [[nodiscard]] const Process& process() const { return process_; }

  // `elapsed` is the real time since the last poll.
  virtual void poll(Duration elapsed, bool job_is_stopped) = 0;
  // Whether anybody waits long, so that it should be polled often.
  [[nodiscard]] virtual bool has_waiters() const { return false; }
  // Whether a clock is running that progress would restart.
  [[nodiscard]] virtual bool is_timed() const = 0;
  // Whether anything has progressed since this was last asked.
  virtual bool take_progress() { return false; }
  virtual void note_progress(bool in_this_process) = 0;
  virtual void describe(Status& status) = 0;

  // True if it is going to add the line of a runaway to what a board has found, tell that, and end the kernel.
  virtual bool end_with_lines(Report& /*report*/) { return false; }
  [[nodiscard]] virtual bool has_dumps_armed() const { return false; }
  // Does what its verdict says, once that has been published.
  virtual void act() = 0;
  // The program has let go of the file. It is still polled while it is at work.
  virtual void finish() = 0;
  [[nodiscard]] virtual bool is_at_work() const { return false; }

  std::optional<Report> take_verdict() { return std::exchange(verdict_, std::nullopt); }
  // What would be told if the process were killed now.
  [[nodiscard]] Report suspicion() const;
  [[nodiscard]] bool is_suspicious() const { return !suspicion_.findings.empty(); }
  bool take_change_of_suspicion() { return std::exchange(has_new_suspicion_, false); }

 protected:
  void tell(Report report);
  // With no findings, it withdraws the last.
  void suspect(Report report = {});
  // False if it suspects nothing.
  bool tell_of_interruption();

  const Policy& policy_;

 private:
  [[nodiscard]] Report signed_off(Report report) const;

  Process process_;
  std::optional<Report> verdict_;
  Report suspicion_;
  Index announced_ms_ = 0;
  bool has_new_suspicion_ = false;
};

}  // namespace warpdog
