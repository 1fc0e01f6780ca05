#pragma once

#include "tools/run.hpp"

namespace warpdog {

// Everything that one command has found. A report that cannot be saved still reaches stderr.
class Findings {
 public:
  explicit Findings(const RunOptions& options);

  // Saves and prints it.
  void add(Report report);
  void finish() const;

  [[nodiscard]] bool fails_the_run() const;

 private:
  const RunOptions& options_;
  bool is_stream_;
  Report all_;
};

}  // namespace warpdog
