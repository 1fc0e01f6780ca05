// The fake driver's debugger library, in the program. Like the real one, it frees a broken connection without waiting
// for the thread that it has just woken, and does not survive a break in the middle of an event or of the greeting.
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "instrumentation/sampler/handshake.hpp"
#include "tests/fake_driver/shared_state.hpp"

namespace {

using namespace std::chrono_literals;

void await_goodbye(const warpdog::detail::descriptor& listener) {
  const warpdog::detail::descriptor debugger(accept(listener.get(), nullptr, nullptr));
  std::array<char, fake::greeting_size> greeting{};
  if (recv(debugger.get(), greeting.data(), greeting.size(), MSG_WAITALL) != fake::greeting_size) std::abort();
  const std::vector<char> event(fake::long_event);
  if (send(debugger.get(), event.data(), event.size(), MSG_NOSIGNAL) != fake::long_event) std::abort();
  if (char goodbye = 0; recv(debugger.get(), &goodbye, 1, 0) == 1) return;
  std::atomic<bool> is_freed = false;
  const std::future<void> woken = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(5ms);
    if (is_freed) std::abort();
  });
  shutdown(debugger.get(), SHUT_RDWR);
  is_freed = true;
}

}  // namespace

extern "C" void fake_listen(const char* name) {
  warpdog::detail::descriptor listener = warpdog::sampler::bound_socket(name);
  listen(listener.get(), 1);
  std::thread([listener = std::move(listener)] { await_goodbye(listener); }).detach();
}
