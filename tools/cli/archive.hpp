// Saves and prints reports. One that cannot be saved still reaches stderr.
#pragma once

#include "daemon/report/store.hpp"
#include "daemon/watch/job.hpp"

namespace warpdog {

class Archive {
 public:
  // As a ReportSink.
  void publish(Report& report, const Report* before) const;
  void suspect(const Job& job, Report report);
  // Without a word, unless it fails.
  void save(Report& report) const;
  // The same, for one that is new.
  void keep(Report& report) const;
  // Null if it cannot be written.
  [[nodiscard]] std::unique_ptr<Draft> draft(Report report) const;

  [[nodiscard]] const Store& store() const { return store_; }

 private:
  Store store_;
  std::map<const Job*, std::unique_ptr<Draft>> drafts_;
};

}  // namespace warpdog
