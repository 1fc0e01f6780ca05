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
    return hold(queue_.leave(!queue_.enter(where) || take(where), where));
  }

  [[nodiscard]] __device__ __forceinline__ bool try_lock(site where = site::here()) {
    return hold(queue_.share(queue_.enter(where) && queue_.try_take(where)));
  }

  __device__ __forceinline__ void unlock(site where = site::here()) {
    if (queue_.held() == queue_.words()) queue_.held() = outer_;
    if (!queue_.enter(where)) return;
    const bool took_it = queue_.has_ticket();
    const unsigned served = queue_.give(1, where);
    if (took_it) return;
    // It was locked through another object, or not at all. In the latter case every ticket had been served already.
    const auto issued = static_cast<unsigned>(detail::load(queue_.words() + layout::tickets) / layout::step);
    queue_.require(issued != served, layout::misuse::not_locked, where);
  }

 private:
  __device__ __forceinline__ bool take(site where) {
    const bool taken = queue_.take(layout::kind::mutex, where);
    if (detail::watching && taken && queue_.held() != nullptr)
      detail::note_nesting(queue_.watched_by(), queue_.actor(), queue_.held(), queue_.words(), where);
    return taken;
  }

  __device__ __forceinline__ bool hold(bool taken) {
    if (!taken) return false;
    outer_ = queue_.held();
    queue_.held() = queue_.words();
    return true;
  }

  detail::ticket_queue queue_;
  layout::word* outer_ = nullptr;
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
