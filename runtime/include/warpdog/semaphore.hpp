#pragma once

#include <warpdog/detail/ticket_queue.hpp>

namespace warpdog {

// A fair counting semaphore, for the threads or blocks of any kernels on one device.
class counting_semaphore {
 public:
  __device__ __forceinline__ counting_semaphore(block& self, ref<counting_semaphore> shared, scope who = scope::thread)
      : queue_(self, shared.words, who, shared.parameter), slots_(shared.stride - layout::table) {}

  // False only in a kernel that recovers; no permit is then held.
  __device__ __forceinline__ bool acquire(site where = site::here()) {
    return queue_.leave(!queue_.enter(where) || note(queue_.take(layout::kind::semaphore, where)), where);
  }

  [[nodiscard]] __device__ __forceinline__ bool try_acquire(site where = site::here()) {
    return queue_.share(queue_.enter(where) && note(queue_.try_take(where)));
  }

  __device__ __forceinline__ void release(unsigned count = 1, site where = site::here()) {
    if (!queue_.enter(where)) return;
    for (unsigned i = 0; i < count && replace_holder(queue_.actor(), 0);) ++i;
    queue_.give(count, where);
  }

 private:
  __device__ __forceinline__ bool note(bool acquired) {
    if (acquired) replace_holder(0, queue_.actor());
    return acquired;
  }

  // A holder that finds no slot goes unlisted. The watchdog sees that the list is short, and blames nobody from it.
  __device__ __forceinline__ bool replace_holder(layout::word old, layout::word with) {
    constexpr unsigned probes = 16;
    const auto home = static_cast<unsigned>(layout::mix(0, queue_.actor()));
#pragma unroll 1
    for (unsigned i = 0; i < probes && i < slots_; ++i)
      if (detail::replace(queue_.words() + layout::table + ((home + i) & (slots_ - 1)), old, with) == old) return true;
    return false;
  }

  detail::ticket_queue queue_;
  unsigned slots_;  // zero or a power of two
};

}  // namespace warpdog
