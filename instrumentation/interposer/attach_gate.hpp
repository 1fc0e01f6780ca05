// A thread that changes its current context as a debugger detaches stays in the driver for good, with its global lock.
// So may one that submits work during a visit. Such calls and a sampler's visit therefore take turns.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace warpdog::interposer {

// Each side waits for the other only so long. A call or an attach that lasts is waiting for a kernel, which may in turn
// be waiting for the thread that is kept out.
class AttachGate {
 public:
  class Pass {
   public:
    Pass() {
      for (++passes; shut_until.load() != open && Clock::now() < shut_until.load(); ++passes) {
        --passes;
        std::this_thread::sleep_for(pause);
      }
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { --passes; }
  };

  // Returns once no pass is left. If the gate is still shut, those that are have been waited for in vain already.
  static void shut() {
    const Clock::time_point start = Clock::now();
    if (shut_until.exchange(start + longest_wait + longest_step) > start) return;
    while (passes != 0 && Clock::now() < start + longest_wait) std::this_thread::sleep_for(pause);
  }

  static void reopen() { shut_until = open; }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr Clock::time_point open{};
  static constexpr std::chrono::microseconds pause{100};
  static constexpr std::chrono::milliseconds longest_wait{200}, longest_step{2000};

  static inline std::atomic<int> passes;
  static inline std::atomic<Clock::time_point> shut_until;
};

}  // namespace warpdog::interposer
