// One process's launch log: which kernels are overdue, and what is done about them.
#pragma once

#include <future>
#include <set>

#include <warpdog/detail/board_file.hpp>

#include "daemon/member.hpp"
#include "instrumentation/launches/reader.hpp"

namespace warpdog {

class LaunchClient : public Member {
 public:
  // Throws std::runtime_error unless the file is a log of this version that cannot shrink.
  LaunchClient(detail::descriptor log, Process process, const Policy& policy);

  void poll(Duration elapsed, bool job_is_stopped) override;
  [[nodiscard]] bool is_timed() const override { return !reader_.launches().empty(); }
  void note_progress(bool in_this_process) override;
  void describe(Status& status) override;
  // Asks the driver for a dump.
  bool end_with_lines(Report& report) override;
  void act() override;
  // The process has ended, so any dump of it is whole.
  void finish() override;
  [[nodiscard]] bool is_at_work() const override { return without_dump_ || reading_.valid(); }

  [[nodiscard]] bool has_dumps_armed() const override { return !dumps_.empty(); }
  // Treats the oldest kernel as overdue, whatever the policy. There must be one.
  void dump_now();

 private:
  // What a dump holds, or why there is none.
  struct Dump {
    std::vector<Snapshot> gpus;
    Report report;
  };

  [[nodiscard]] Report report_on(const launches::Timed& launch) const;
  void judge(const launches::Timed& launch, bool only_warn);
  void end(const launches::Timed& launch);
  void start_reading();
  void conclude(Dump dump);
  [[nodiscard]] std::filesystem::path file_of(const char* kind) const;

  detail::shared_file<launches::Log> file_;
  std::filesystem::path dumps_;
  launches::Reader reader_;

  std::set<std::string> told_;                // the names of kernels
  std::optional<layout::word> left_stalled_;  // the serial of a launch
  bool is_ending_ = false;
  std::optional<Report> without_dump_;  // while one is being written or read
  Kernel overdue_;
  std::uintmax_t dump_size_ = 0;
  Duration dump_idle_{}, since_suspecting_{};
  std::future<Dump> reading_;  // it takes seconds, in which the other processes are still watched
};

}  // namespace warpdog
