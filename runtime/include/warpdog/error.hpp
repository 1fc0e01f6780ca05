#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace warpdog {

class error : public std::runtime_error {
 public:
  explicit error(const std::string& message) : std::runtime_error("warpdog: " + message) {}
};

// The watchdog has cancelled a kernel's waits, so its results are incomplete. The message is the finding.
class stall_error : public error {
 public:
  using error::error;
};

// A launch that had to be co-resident is not. `fitting` blocks would be.
class launch_error : public error {
 public:
  launch_error(const std::string& message, unsigned fitting) : error(message), fitting_(fitting) {}

  [[nodiscard]] unsigned fitting() const { return fitting_; }

 private:
  unsigned fitting_;
};

namespace detail {

inline void must(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) throw error(std::string("cannot ") + doing + ": " + cudaGetErrorString(status));
}

}  // namespace detail
}  // namespace warpdog
