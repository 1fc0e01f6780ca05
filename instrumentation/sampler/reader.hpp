// Takes samples of a running process: every warp's place, and then only the registers and words that can matter.
#pragma once

#include "instrumentation/dump/programs.hpp"
#include "instrumentation/model/snapshot.hpp"
#include "instrumentation/sampler/client.hpp"

namespace warpdog::sampler {

enum class Depth {
  names,    // which kernels run
  routine,  // values only of blocks that look deadlocked, or of a device on which everybody waits
  whole,
};

class Reader {
 public:
  Reader(Target target, dump::Programs programs) : target_(std::move(target)), programs_(std::move(programs)) {}

  struct Result {
    std::vector<DeviceView> views;
    std::chrono::steady_clock::time_point stopped, resumed;  // the devices ran until no later, and from no earlier
  };

  // Throws NoSample. Code is listed only once the devices run again, so a launch's first sample has no values.
  Result take(Depth depth);

  // For other threads.
  [[nodiscard]] bool holds_devices() const { return holds_devices_; }
  void call_off() { is_called_off_ = true; }

 private:
  class Visit;

  Target target_;
  dump::Programs programs_;
  std::map<std::pair<std::uint64_t, Address>, std::shared_ptr<const Answer>> images_;  // by grid
  std::atomic<bool> holds_devices_ = false, is_called_off_ = false;
};

}  // namespace warpdog::sampler
