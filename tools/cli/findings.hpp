#pragma once

#include "tools/cli/archive.hpp"
#include "tools/cli/run.hpp"

namespace warpdog {

// Everything that one command has found, in the store, on stderr and in the files that the options name.
class Findings {
 public:
  explicit Findings(const RunOptions& options);

  [[nodiscard]] ReportSink sink();
  void add(Report report) { publish(report, nullptr); }
  // Once the command has ended. If it has passed, stalls that were merely cut short are forgotten.
  void finish(bool has_passed);

  [[nodiscard]] Report all() const;
  [[nodiscard]] bool fails_the_run() const;

 private:
  void publish(Report& report, const Report* before);
  void announce(Report& report, const Report* before);
  void write(bool to_streams) const;

  const RunOptions& options_;
  Archive archive_;
  Report earlier_, last_, suspected_;
  // A process may leave a waiting kernel behind on purpose. Only the command's end tells whether that was a failure.
  Report cut_short_;
  std::unique_ptr<Draft> cut_short_draft_;
  int handed_over_ = 0;
};

}  // namespace warpdog
