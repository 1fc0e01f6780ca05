#pragma once

#include <warpdog/detail/ticket_queue.hpp>

namespace warpdog {

// A fair lock, for the threads or blocks of any kernels on one device. Only its holder may unlock it.
class mutex {
 public:
  __device__ __forceinline__ mutex(block& self, ref<mutex> shared, scope who = scope::thread)
      : queue_(self, shared.words, who, 1) {}

  // False only in a kernel that recovers; the lock is then not held.
  __device__ __forceinline__ bool lock(site where = site::here()) {
    return queue_.leave(!queue_.enter(where) || queue_.take(layout::kind::mutex, where), where);
  }

  [[nodiscard]] __device__ __forceinline__ bool try_lock(site where = site::here()) {
    return queue_.share(queue_.enter(where) && queue_.try_take(where));
  }

  __device__ __forceinline__ void unlock(site where = site::here()) {
    if (!queue_.enter(where)) return;
    const unsigned served = queue_.give(1, where);
    const auto drawn = static_cast<unsigned>(detail::load(queue_.words() + layout::tickets) / layout::step);
    queue_.require(drawn != served, layout::misuse::not_locked, where);
  }

 private:
  detail::ticket_queue queue_;
};

// Holds a mutex to the end of its scope.
class lock_guard {
 public:
  __device__ __forceinline__ explicit lock_guard(mutex& lock, site where = site::here())
      : lock_(lock), where_(where), owns_(lock.lock(where)) {}

  __device__ __forceinline__ ~lock_guard() {
    if (owns_) lock_.unlock(where_);
  }

  lock_guard(const lock_guard&) = delete;
  lock_guard& operator=(const lock_guard&) = delete;

  [[nodiscard]] __device__ bool owns_lock() const { return owns_; }

 private:
  mutex& lock_;
  site where_;
  bool owns_;
};

}  // namespace warpdog
