#pragma once

#include <warpdog/detail/ticket_queue.hpp>

namespace warpdog {

// A fair lock, for the threads or blocks of any kernels on one device. An unlock by any but its holder traps.
class mutex {
 public:
  __device__ __forceinline__ mutex(block& self, ref<mutex> shared, scope who = scope::thread, site where = site::here())
      : queue_(self, shared, who, 1, where) {}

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
    if (__builtin_expect(!queue_.has_ticket(), 0)) return unlock_without_ticket(where);
    // The check follows the release, so that it does not delay the next holder.
    const unsigned ticket = queue_.ticket(), served = queue_.give_in_turn(where);
    if (__builtin_expect(served != ticket, 0))
      queue_.require(was_callers(served) || queue_.self().cancelled(), layout::misuse::not_locked, where);
  }

 private:
  // It was locked through another view, or by an earlier leader of the block, or not by the caller at all.
  __device__ __forceinline__ void unlock_without_ticket(site where) {
    const unsigned ticket = detail::serving(queue_.words());
    const bool holds = detail::watching ? is_caller(detail::holder_of(queue_.words())) : is_issued(ticket);
    // The lock() that goes with it may have been cancelled.
    if (!holds && queue_.self().cancelled()) return;
    queue_.require(holds, layout::misuse::not_locked, where);
    // Several threads of the block that holds it may have got this far.
    queue_.require(queue_.give_in_turn(where) == ticket || queue_.self().cancelled(), layout::misuse::not_locked,
                   where);
  }

  // This view's ticket is stale, since the lock has been given back through another. That may have taken it again. A
  // note that has been overwritten since says nothing against the caller.
  [[nodiscard]] __device__ __forceinline__ bool was_callers(unsigned ticket) const {
    namespace history = layout::history;
    if (!detail::watching || !is_issued(ticket)) return is_issued(ticket);
    const layout::word* entry = detail::acquisition_of(queue_.words(), ticket);
    const bool names_caller = is_caller(detail::load(entry + history::who));
    const auto later = static_cast<int>(history::number::get(detail::load(entry + history::what)) - ticket);
    return later > 0 || (later == 0 && names_caller);
  }

  // A block and one of its threads may stand in for each other.
  [[nodiscard]] __device__ __forceinline__ bool is_caller(layout::word holder) const {
    constexpr layout::word any_thread = layout::actor::thread::mask;
    const layout::word caller = queue_.actor();
    return holder == caller || holder == (caller | any_thread) || (holder != 0 && caller == (holder | any_thread));
  }

  [[nodiscard]] __device__ __forceinline__ bool is_issued(unsigned ticket) const {
    return static_cast<int>(static_cast<unsigned>(detail::load(queue_.words() + layout::tickets) / layout::step) -
                            ticket) > 0;
  }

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
