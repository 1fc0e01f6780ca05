// The driver deadlocks if a thread changes its current context just as a debugger attaches: the thread takes the
// driver's global lock and waits for the attach, which waits for that lock. So the two take turns.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace warpdog::interposer {

// Each side waits for the other only so long. A call or an attach that lasts is waiting for a kernel, which may in turn
// be waiting for the thread that is kept out.
class AttachGate {
 public:
  // While one lives, no attach begins.
  class Pass {
   public:
    Pass() {
      for (++passes; is_shut && Clock::now() < shut_until.load(); ++passes) {
        --passes;
        std::this_thread::sleep_for(pause);
      }
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { --passes; }
  };

  template <class Attach>
  static void shut_for(Attach attach) {
    const Clock::time_point start = Clock::now();
    shut_until = start + longest_wait + longest_attach;
    is_shut = true;
    while (passes != 0 && Clock::now() < start + longest_wait) std::this_thread::sleep_for(pause);
    attach();
    is_shut = false;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::microseconds pause{100};
  static constexpr std::chrono::milliseconds longest_wait{200}, longest_attach{2000};

  static inline std::atomic<int> passes;
  static inline std::atomic<bool> is_shut;
  static inline std::atomic<Clock::time_point> shut_until;
};

}  // namespace warpdog::interposer
