// One watched board: what is found on it, and what is done about that.
#pragma once

#include "daemon/diagnosis/diagnose.hpp"
#include "daemon/policy.hpp"
#include "daemon/process.hpp"
#include "instrumentation/board/inquiry.hpp"

namespace warpdog {

class Client {
 public:
  // True if a dump or the executor is going to add the line of a runaway, send the report and end the kernel.
  using Locator = std::function<bool(Report&)>;
  // Throws std::runtime_error unless the file is a board of this version that cannot shrink.
  Client(detail::descriptor board, pid_t process, const Policy& policy, const ReportSink& sink, Locator end_with_lines);

  [[nodiscard]] const Process& process() const { return process_; }
  [[nodiscard]] board::Inquiry& inquiry() { return inquiry_; }

  // `elapsed` is the real time since the last poll.
  void poll(Duration elapsed, bool job_is_stopped);
  // The program has let go of its board. If it never stalled, it is now warned of what could.
  void finish();

 private:
  using Signature = std::tuple<Kind, std::string, Site>;

  void consider(const Snapshot& snapshot);
  std::vector<Diagnosis> news_in(const Snapshot& snapshot);
  [[nodiscard]] bool is_settled(const std::vector<Diagnosis>& news, Duration time);
  void act_on(const Snapshot& snapshot, const std::vector<Diagnosis>& news);
  bool dismiss(const Snapshot& snapshot, const Diagnosis& diagnosis);

  const Policy& policy_;
  const ReportSink& sink_;
  Locator end_with_lines_;
  Process process_;
  detail::board_file file_;
  board::Inquiry inquiry_;

  Duration now_{};
  std::vector<Diagnosis> pending_;
  Duration pending_since_{};
  std::set<Signature> known_;  // reported or suppressed, and left to go on
  std::optional<Duration> kill_at_;
  bool is_being_located_ = false, has_stalled_ = false;
};

}  // namespace warpdog
