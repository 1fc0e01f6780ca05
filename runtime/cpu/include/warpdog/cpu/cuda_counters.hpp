// Stands in for <cuda/latch> and <cuda/semaphore>. Their waits are polls of a word, as on a GPU.
#pragma once

#include <warpdog/cpu/cuda_atomic.hpp>

namespace cuda {

template <thread_scope Scope>
class latch {
 public:
  explicit constexpr latch(::std::ptrdiff_t count) : left_(count) {}

  static constexpr ::std::ptrdiff_t max() { return PTRDIFF_MAX; }
  [[gnu::always_inline]] void count_down(::std::ptrdiff_t count = 1) { left_.fetch_sub(count); }
  [[nodiscard, gnu::always_inline]] bool try_wait() const { return left_.load() == 0; }
  [[gnu::always_inline]] void wait() const {
    while (!try_wait()) continue;
  }
  [[gnu::always_inline]] void arrive_and_wait(::std::ptrdiff_t count = 1) {
    count_down(count);
    wait();
  }

 private:
  atomic<::std::ptrdiff_t> left_;
};

template <thread_scope Scope, ::std::ptrdiff_t Most = ::std::numeric_limits<int>::max()>
class counting_semaphore {
 public:
  constexpr counting_semaphore(::std::ptrdiff_t permits = 0) : permits_(permits) {}

  static constexpr ::std::ptrdiff_t max() { return Most; }
  [[gnu::always_inline]] void release(::std::ptrdiff_t permits = 1) {
    if constexpr (Most == 1)
      permits_.store(permits);
    else
      permits_.fetch_add(permits);
  }
  // A binary one is tried as a spin lock is, so that a report names its holder.
  [[gnu::always_inline]] bool try_acquire() {
    for (::std::ptrdiff_t seen = Most == 1 ? 1 : permits_.load(); seen > 0;)
      if (permits_.compare_exchange_strong(seen, seen - 1)) return true;
    return false;
  }
  [[gnu::always_inline]] void acquire() {
    while (!try_acquire()) continue;
  }
  template <class Duration>
  bool try_acquire_for(Duration patience) {
    return ::warpdog::cpu::try_for(patience, [this] { return try_acquire(); });
  }

 private:
  atomic<::std::ptrdiff_t> permits_;
};

template <thread_scope Scope>
using binary_semaphore = counting_semaphore<Scope, 1>;

namespace std {

using latch = cuda::latch<thread_scope_system>;
template <ptrdiff_t Most = numeric_limits<int>::max()>
using counting_semaphore = cuda::counting_semaphore<thread_scope_system, Most>;
using binary_semaphore = counting_semaphore<1>;

}  // namespace std
}  // namespace cuda
