#pragma once

#include "tools/archive.hpp"
#include "tools/run.hpp"

namespace warpdog {

// Everything that one command has found, in the store, on stderr and in the files that the options name.
class Findings {
 public:
  explicit Findings(const RunOptions& options);

  [[nodiscard]] Audience audience();
  void add(Report report) { publish(report, nullptr); }
  void finish() const;

  [[nodiscard]] bool fails_the_run() const;

 private:
  void publish(Report& report, const Report* before);
  [[nodiscard]] Report all() const;
  void write(bool to_streams) const;

  const RunOptions& options_;
  Archive archive_;
  Report earlier_, last_, suspected_;
};

}  // namespace warpdog
