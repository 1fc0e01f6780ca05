// Makes one report of what the processes of a job find at about the same time.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

class ReportBatch {
 public:
  // How near a process is to a report of its own.
  enum class Prospect { idle, running, sampling };

  struct Issue {
    Report report;
    bool replaces_last = false;  // it is the last report, with more in it
  };

  void add(Report report) { merge(pending_, std::move(report)); }
  void advance(Duration elapsed);
  void discard() { std::tie(pending_, waited_) = std::pair(Report{}, Duration{}); }
  [[nodiscard]] const Report& pending() const { return pending_; }

  // A launcher ends all processes once one fails, so the first report waits a moment for those of the others. These are
  // the processes that have none in it yet.
  [[nodiscard]] bool is_due(const std::vector<Prospect>& others) const;
  // What is pending. It joins the last report if that is recent and lists its processes, but has no finding of theirs.
  Issue take();

  // As it was published.
  Report last;

 private:
  Report pending_;
  Duration waited_{}, since_last_{};
};

}  // namespace warpdog
