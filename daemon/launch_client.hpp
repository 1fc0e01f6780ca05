// One process's launch log: which kernels are overdue, and what is done about them.
#pragma once

#include <set>

#include "daemon/policy.hpp"
#include "daemon/process.hpp"
#include "instrumentation/launches/reader.hpp"

namespace warpdog {

class LaunchClient {
 public:
  // Throws std::runtime_error unless the file is a log of this version that cannot shrink.
  LaunchClient(detail::descriptor log, pid_t process, const Policy& policy, const ReportSink& sink);

  [[nodiscard]] const Process& process() const { return process_; }
  [[nodiscard]] bool has_launches() const { return !reader_.launches().empty(); }
  void note_progress() { reader_.restart_clocks(); }

  void poll(Duration elapsed);
  // Asks the driver for a dump, which is going to complete the report and end the process. False if it cannot.
  bool end_with_lines(Report& report);
  // The process has ended, so any dump of it is whole.
  void finish();

 private:
  void act_on(const launches::Timed& launch, bool only_warn);

  void conclude(Report report);
  [[nodiscard]] std::filesystem::path dump_file() const;

  const Policy& policy_;
  const ReportSink& sink_;
  Process process_;
  detail::shared_file<launches::Log> file_;
  launches::Reader reader_;

  std::set<std::string> told_;  // the names of kernels
  bool is_ending_ = false;
  std::optional<Report> without_dump_;  // while one is being written
  Kernel overdue_;
  std::uintmax_t dump_size_ = 0;
  Duration dump_idle_{};
};

}  // namespace warpdog
