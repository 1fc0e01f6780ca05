// What the fake driver in a program and the one in a sampler know of each other: the file that FAKE_STATE names.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>

#include "instrumentation/system/environment.hpp"

namespace fake {

using Clock = std::chrono::steady_clock;

// In bytes, and more than a socket holds.
constexpr std::size_t long_event = 1 << 20;
constexpr std::size_t greeting_size = 2;

struct SharedState {
  std::atomic<int> attaches, events, is_suspended, has_died;  // the tests read these four
  std::atomic<bool> is_queue_full, is_in_handshake;
  std::atomic<Clock::time_point> busy_until;
};

inline SharedState& state() {
  static SharedState& shared = []() -> SharedState& {
    static SharedState own;
    const int file = open(warpdog::environment("FAKE_STATE").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ftruncate(file, sizeof own) != 0) return own;
    return *static_cast<SharedState*>(mmap(nullptr, sizeof own, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }();
  return shared;
}

inline int setting(const char* variable, int otherwise = 0) {
  const std::string text = warpdog::environment(variable);
  return text.empty() ? otherwise : std::stoi(text);
}

}  // namespace fake
