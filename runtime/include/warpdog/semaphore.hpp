#pragma once

#include <warpdog/detail/ticket_queue.hpp>

namespace warpdog {

// A fair counting semaphore, for the threads or blocks of any kernels on one device.
class counting_semaphore {
 public:
  __device__ __forceinline__ counting_semaphore(block& self, ref<counting_semaphore> shared, scope who = scope::thread,
                                                site where = site::here())
      : queue_(self, shared, who, shared.parameter, where),
        slots_(detail::watching ? shared.stride - layout::table : 0),
        only_holders_release_(detail::watching && shared.closed != 0) {}

  // False only in a kernel that recovers; no permit is then held.
  __device__ __forceinline__ bool acquire(site where = site::here()) {
    return queue_.leave(!queue_.enter(where) || note(queue_.take(layout::kind::semaphore, where)), where);
  }

  [[nodiscard]] __device__ __forceinline__ bool try_acquire(site where = site::here()) {
    return queue_.share(queue_.enter(where) && note(queue_.try_take(where)));
  }

  __device__ __forceinline__ void release(unsigned count = 1, site where = site::here()) {
    if (!queue_.enter(where)) return;
    // The caller takes itself off the list of holders. The first probe goes out before the release, and its result is
    // used only after it, so that their latencies overlap.
    const layout::word who = queue_.actor();
    const layout::word found = slots_ != 0 && count != 0 ? detail::replace(slot_for(who, 0), who, 0) : 0;
    queue_.give(count, where);
    unsigned held = found == who ? 1 : 0;
    while (held < count && replace_holder(who, who, 0)) ++held;
    if (__builtin_expect(held < count && only_holders_release_, 0))
      queue_.require(queue_.self().cancelled() || detail::load(has_had_unlisted()) != 0,
                     layout::misuse::permit_not_held, where);
  }

 private:
  __device__ __forceinline__ bool note(bool acquired) {
    const layout::word who = queue_.actor();
    if (acquired && !replace_holder(who, 0, who) && only_holders_release_) detail::store(has_had_unlisted(), 1);
    return acquired;
  }

  [[nodiscard]] __device__ layout::word* has_had_unlisted() const {
    return detail::opaque(queue_.words()) + layout::semaphore::has_had_unlisted;
  }

  [[nodiscard]] __device__ layout::word* slot_for(layout::word who, unsigned probe) const {
    return queue_.words() + layout::table + ((static_cast<unsigned>(layout::mix(0, who)) + probe) & (slots_ - 1));
  }

  // Replaces `old` in one of `who`'s slots of the holders' hash table; zero is a free slot.
  // A holder that finds no slot goes unlisted. The watchdog sees that the list is short, and blames nobody from it.
  __device__ __forceinline__ bool replace_holder(layout::word who, layout::word old, layout::word with) {
    constexpr unsigned probes = 16;
#pragma unroll 1
    for (unsigned i = 0; i < probes && i < slots_; ++i)
      if (detail::replace(slot_for(who, i), old, with) == old) return true;
    return false;
  }

  detail::ticket_queue queue_;
  unsigned slots_;  // zero or a power of two
  bool only_holders_release_;
};

}  // namespace warpdog
