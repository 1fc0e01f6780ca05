// One process's CPU executor: the hangs of kernels that use none of warpdog's primitives.
#pragma once

#include <set>

#include "daemon/policy.hpp"
#include "daemon/process.hpp"
#include "instrumentation/executor/reader.hpp"

namespace warpdog {

class ExecutorClient {
 public:
  // Throws std::runtime_error unless the file is a log of this version that cannot shrink.
  ExecutorClient(detail::descriptor log, pid_t process, const Policy& policy, const ReportSink& sink);

  [[nodiscard]] const Process& process() const { return process_; }
  [[nodiscard]] layout::executor::totals totals() const { return log_.totals; }
  [[nodiscard]] bool has_launches() const { return !running_.empty(); }
  void note_progress() { running_.clear(); }

  void poll(Duration elapsed);
  // Adds the line of a runaway to what a board has found, and then aborts.
  bool end_with_lines(const Report& report);
  void finish();

 private:
  // Why a picture has been asked for.
  enum class Reason { none, stalled, overdue, runaway };

  void keep_time(Duration elapsed);
  void ask(Reason reason);
  void consider(const Snapshot& snapshot, Reason reason);
  void conclude(Report report);

  const Policy& policy_;
  const ReportSink& sink_;
  Process process_;
  detail::shared_file<layout::executor::log> file_;
  layout::executor::log& log_ = file_.get();

  layout::word clock_ = 0, stalled_since_ = 0, taken_ = 0;
  Duration stalled_{};
  std::map<layout::word, Duration> running_;  // by when the kernel began
  Reason reason_ = Reason::none;
  std::optional<Report> from_the_board_;
  std::set<std::tuple<Kind, std::string, Site>> known_;  // reported or suppressed, and left to go on
  std::optional<Duration> until_kill_;
};

}  // namespace warpdog
