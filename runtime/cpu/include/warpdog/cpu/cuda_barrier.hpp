// Stands in for <cuda/barrier>. A barrier of any scope is an mbarrier.
#pragma once

#include <new>

#include <warpdog/cpu/cuda_atomic.hpp>
#include <warpdog/cpu/cuda_ptx.hpp>
#include <warpdog/cpu/memcpy_async.hpp>

namespace warpdog::cpu {

struct no_completion {
  void operator()() const {}
};

}  // namespace warpdog::cpu

namespace cuda {

template <thread_scope Scope, class Completion = ::warpdog::cpu::no_completion>
class barrier {
 public:
  using arrival_token = ::std::uint64_t;

  barrier() = default;
  explicit barrier(::std::ptrdiff_t count, Completion completion = {}) : completion_(completion) {
    ::warpdog::cpu::mbarrier_init(&state_, static_cast<int>(count) + (completes ? 1 : 0));
  }
  barrier(const barrier&) = delete;
  barrier& operator=(const barrier&) = delete;

  friend void init(barrier* fresh, ::std::ptrdiff_t count) { new (fresh) barrier(count); }
  friend void init(barrier* fresh, ::std::ptrdiff_t count, Completion completion) {
    new (fresh) barrier(count, completion);
  }

  static constexpr ::std::ptrdiff_t max() { return (1 << 20) - 2; }

  [[gnu::always_inline]] arrival_token arrive(::std::ptrdiff_t count = 1) { return update({static_cast<int>(count)}); }
  [[gnu::always_inline]] void arrive_and_drop() { update({1, 1}); }
  [[gnu::always_inline]] void arrive_and_wait() { wait(arrive()); }
  [[gnu::always_inline]] void wait(arrival_token&& token) const { wait_parity(::warpdog::cpu::parity_in(token) != 0); }
  [[gnu::always_inline]] void wait_parity(bool parity) const { ::warpdog::cpu::mbarrier_wait(&state_, parity ? 1 : 0); }

  template <class Duration>
  [[nodiscard]] bool try_wait_parity_for(bool parity, Duration patience) const {
    return ::warpdog::cpu::try_for(patience,
                                   [&] { return ::warpdog::cpu::mbarrier_test(&state_, parity ? 1 : 0, false); });
  }
  template <class Duration>
  [[nodiscard]] bool try_wait_for(arrival_token&& token, Duration patience) const {
    return try_wait_parity_for(::warpdog::cpu::parity_in(token) != 0, patience);
  }

  // The rest is not libcu++'s.
  static constexpr bool completes = !::std::is_same_v<Completion, ::warpdog::cpu::no_completion>;
  ::std::uint64_t* handle() { return &state_; }

  // With a completion, each phase expects one more arrival, which the last thread makes after running that.
  [[gnu::always_inline]] arrival_token update(::warpdog::cpu::mbarrier_change change) {
    const arrival_token token = ::warpdog::cpu::mbarrier_update(&state_, change);
    if (completes && static_cast<int>(::warpdog::cpu::pending_in(token)) - change.arrivals == 1) {
      completion_();
      ::warpdog::cpu::mbarrier_update(&state_, {1});
    }
    return token;
  }

 private:
  ::std::uint64_t state_;
  [[no_unique_address]] Completion completion_;
};

namespace std {
template <class Completion = ::warpdog::cpu::no_completion>
using barrier = cuda::barrier<thread_scope_system, Completion>;
}

// The barrier's present phase does not end before the copy has landed. A completion must see it, so there it lands now.
template <class Size, thread_scope Scope, class Completion>
[[gnu::always_inline]] inline async_contract_fulfillment memcpy_async(void* to, const void* from, Size bytes,
                                                                      barrier<Scope, Completion>& done) {
  if (done.completes || __isShared(done.handle()) == 0) {
    memcpy(to, from, static_cast<size_t>(bytes));
    return async_contract_fulfillment::none;
  }
  const async_contract_fulfillment how = ::warpdog::cpu::copy_in_group(to, from, bytes);
  ::warpdog::cpu::arrive_after_copies(done.handle(), false);
  return how;
}

// A group may share out a copy as it likes. Here its first thread makes all of it.
template <class Group, class Size, class Completer, class = decltype(::std::declval<Group>().thread_rank())>
[[gnu::always_inline]] inline async_contract_fulfillment memcpy_async(const Group& group, void* to, const void* from,
                                                                      Size bytes, Completer& done) {
  return memcpy_async(to, from, group.thread_rank() == 0 ? bytes : Size(0), done);
}

namespace device {

using block_barrier = barrier<thread_scope_block>;

inline ::std::uint64_t* barrier_native_handle(block_barrier& of) { return of.handle(); }

[[gnu::always_inline]] inline block_barrier::arrival_token barrier_arrive_tx(block_barrier& at, ::std::ptrdiff_t count,
                                                                             ::std::ptrdiff_t bytes) {
  return at.update({static_cast<int>(count), 0, static_cast<int>(bytes)});
}

[[gnu::always_inline]] inline void barrier_expect_tx(block_barrier& at, ::std::ptrdiff_t bytes) {
  at.update({.bytes = static_cast<int>(bytes)});
}

template <class T, size_t Alignment>
[[gnu::always_inline]] inline async_contract_fulfillment memcpy_async_tx(T* to, const T* from,
                                                                         aligned_size_t<Alignment> bytes,
                                                                         block_barrier& done) {
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, static_cast<unsigned>(bytes), done.handle());
  return async_contract_fulfillment::async;
}

namespace experimental {

using ptx::cp_async_bulk_commit_group;

inline void fence_proxy_async_shared_cta() { ptx::fence_proxy_async(); }

[[gnu::always_inline]] inline void cp_async_bulk_global_to_shared(void* to, const void* from, unsigned bytes,
                                                                  block_barrier& done) {
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, bytes, done.handle());
}

[[gnu::always_inline]] inline void cp_async_bulk_shared_to_global(void* to, const void* from, unsigned bytes) {
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, to, from, bytes);
}

template <int Pending>
void cp_async_bulk_wait_group_read() {
  ptx::cp_async_bulk_wait_group_read(ptx::n32_t<Pending>());
}

}  // namespace experimental
}  // namespace device

}  // namespace cuda
