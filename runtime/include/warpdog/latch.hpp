#pragma once

#include <warpdog/detail/primitive.hpp>

namespace warpdog {

// Opens once it has been counted down to zero, and stays open until its owner resets it. With scope::block, a call
// counts once for the whole block. The waits return false only in a kernel that recovers.
class latch {
 public:
  __device__ __forceinline__ latch(block& self, ref<latch> shared, scope who = scope::thread, site where = site::here())
      : core_(self, shared, who, where), expected_(shared.parameter) {}

  __device__ __forceinline__ void count_down(unsigned count = 1, site where = site::here()) {
    if (core_.enter(where)) signal(count, where);
  }

  [[nodiscard]] __device__ __forceinline__ bool try_wait(site where = site::here()) {
    return core_.share(core_.enter(where) && is_open(detail::load_acquire(core_.words())));
  }

  __device__ __forceinline__ bool wait(site where = site::here()) {
    return core_.leave(!core_.enter(where) || await(where), where);
  }

  __device__ __forceinline__ bool arrive_and_wait(unsigned count = 1, site where = site::here()) {
    const bool worker = core_.enter(where);
    if (worker) signal(count, where);
    return core_.leave(!worker || await(where), where);
  }

 private:
  [[nodiscard]] __device__ bool is_open(layout::word seen) const {
    return (seen & layout::poison) == 0 && seen / layout::step >= expected_;
  }

  __device__ __forceinline__ void signal(unsigned count, site where) {
    const auto before = static_cast<unsigned>(detail::add_release(core_.words(), count * layout::step) / layout::step);
    if (detail::watching && block::index() < layout::latch::capacity)
      detail::store(core_.words() + layout::table + block::index(),
                    core_.actor() & (layout::actor::watch::mask | layout::actor::launch::mask));
    core_.record(before, layout::history::event::counted, before + count, core_.actor(), where);
  }

  __device__ __forceinline__ bool await(site where) {
    const bool passed = core_.wait_for_word(core_.needing(layout::kind::latch, where),
                                            [&](layout::word seen) { return is_open(seen); });
    core_.self().progress();
    return passed;
  }

  detail::primitive core_;
  unsigned expected_;
};

}  // namespace warpdog
