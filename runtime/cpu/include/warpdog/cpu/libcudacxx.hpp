// What all stand-ins for libcu++ need. Whatever cuda::std does not have here is the host's standard library.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include <warpdog/cpu/runtime.hpp>

namespace cuda {

namespace std {
using namespace ::std;
}

// Every access is seen by all, so the scopes are the same.
enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block = 3, thread_scope_thread = 10 };

}  // namespace cuda

namespace warpdog::cpu {

// The logical clock in a kernel, and the steady one on the host.
std::chrono::nanoseconds time_here();

// Tries until it succeeds or the time is up.
template <class Duration, class Try>
[[gnu::always_inline]] inline bool try_for(Duration patience, Try attempt) {
  for (const auto start = time_here(); !attempt();)
    if (time_here() - start >= patience) return false;
  return true;
}

}  // namespace warpdog::cpu
