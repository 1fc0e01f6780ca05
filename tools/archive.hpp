// Saves and prints reports. One that cannot be saved still reaches stderr.
#pragma once

#include "daemon/job.hpp"
#include "daemon/report/store.hpp"

namespace warpdog {

class Archive {
 public:
  // As an Audience.
  void publish(Report& report, const Report* before);
  void suspect(const Job& job, Report report);

  [[nodiscard]] const Store& store() const { return store_; }

 private:
  Store store_;
  std::map<const Job*, std::unique_ptr<Draft>> drafts_;
};

}  // namespace warpdog
