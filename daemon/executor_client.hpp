// One process's CPU executor: the hangs of kernels that use none of warpdog's primitives.
#pragma once

#include <set>

#include <warpdog/detail/board_file.hpp>

#include "daemon/member.hpp"
#include "instrumentation/executor/reader.hpp"

namespace warpdog {

class ExecutorClient : public Member {
 public:
  // Throws std::runtime_error unless the file is a log of this version that cannot shrink.
  ExecutorClient(detail::descriptor log, Process process, const Policy& policy);

  [[nodiscard]] layout::executor::totals totals() const { return log_.totals; }

  void poll(Duration elapsed, bool job_is_stopped) override;
  [[nodiscard]] bool is_timed() const override { return !running_.empty() || stalled_since_ != 0; }
  void note_progress(bool in_this_process) override;
  void describe(Status& status) override;
  bool end_with_lines(Report& report) override;
  void act() override;
  void finish() override;

 private:
  // Why a picture has been asked for.
  enum class Reason { none, suspicious, stalled, overdue, runaway };

  void keep_time(Duration elapsed);
  void ask(Reason reason);
  void consider(const Snapshot& snapshot, Reason reason);
  [[nodiscard]] Report report_on(const Snapshot& snapshot) const;
  void conclude(Report report);

  detail::shared_file<layout::executor::log> file_;
  layout::executor::log& log_ = file_.get();

  layout::word clock_ = 0, stalled_since_ = 0, taken_ = 0;
  Duration stalled_{}, next_suspicion_ = suspicious;
  std::map<layout::word, Duration> running_;  // by when the kernel began
  Reason reason_ = Reason::none;
  std::optional<Report> from_the_board_;
  std::set<std::tuple<Kind, std::string, Site>> known_;  // reported or suppressed, and left to go on
  bool must_abort_ = false, is_left_stalled_ = false;
  std::optional<Duration> until_kill_;
};

}  // namespace warpdog
