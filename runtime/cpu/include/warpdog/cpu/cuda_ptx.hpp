// Stands in for <cuda/ptx>, as far as the executor has the instructions. Every access is seen by all, so the tags for
// order, scope and state space, which come first in a call, make no difference and are skipped.
#pragma once

#include <warpdog/cpu/libcudacxx.hpp>

namespace warpdog::cpu {

struct ptx_tag {};

template <class Function, class... Operands>
[[gnu::always_inline]] inline auto without_tags(Function function, Operands&... operands) {
  return function(operands...);
}

template <class Function, class Tag, class... Rest>
requires std::is_base_of_v<ptx_tag, Tag>
[[gnu::always_inline]] inline auto without_tags(Function function, Tag& /*tag*/, Rest&... rest) {
  return without_tags(function, rest...);
}

[[gnu::always_inline]] inline void copy_bulk(void* to, const void* from, unsigned bytes, void* mbarrier = nullptr,
                                             unsigned ranks = 0) {
  const async_copy copy{to, from, bytes, 0, bulk_alignment, copy_kind::bulk, mbarrier};
  return ranks != 0 ? multicast(copy, ranks) : copy_async(copy);
}

}  // namespace warpdog::cpu

namespace cuda::ptx {

#define WARPDOG_TAG(name)                       \
  struct name##_t : ::warpdog::cpu::ptx_tag {}; \
  inline constexpr name##_t name {}
WARPDOG_TAG(sem_relaxed);
WARPDOG_TAG(sem_acquire);
WARPDOG_TAG(sem_release);
WARPDOG_TAG(sem_acq_rel);
WARPDOG_TAG(sem_sc);
WARPDOG_TAG(scope_cta);
WARPDOG_TAG(scope_cluster);
WARPDOG_TAG(scope_gpu);
WARPDOG_TAG(scope_sys);
WARPDOG_TAG(space_global);
WARPDOG_TAG(space_cluster);
WARPDOG_TAG(space_shared);
#undef WARPDOG_TAG

template <int N>
using n32_t = ::std::integral_constant<int, N>;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a list of parameters
#define WARPDOG_INSTRUCTION(name, parameters, ...)                                          \
  template <class... Operands>                                                              \
  [[gnu::always_inline]] inline auto name(Operands&&... operands) {                         \
    using namespace ::warpdog::cpu;                                                         \
    return without_tags(                                                                    \
        [] parameters __attribute__((always_inline)) { return __VA_ARGS__; }, operands...); \
  }
// NOLINTEND(bugprone-macro-parentheses)

WARPDOG_INSTRUCTION(mbarrier_init, (void* at, int count), ::warpdog::cpu::mbarrier_init(at, count))
WARPDOG_INSTRUCTION(mbarrier_arrive, (void* at, int count = 1), ::std::uint64_t{mbarrier_update(at, {count})})
WARPDOG_INSTRUCTION(mbarrier_arrive_no_complete, (void* at, int count), ::std::uint64_t{mbarrier_update(at, {count})})
WARPDOG_INSTRUCTION(mbarrier_arrive_expect_tx, (void* at, int bytes),
                    ::std::uint64_t{mbarrier_update(at, {1, 0, bytes})})
WARPDOG_INSTRUCTION(mbarrier_expect_tx, (void* at, int bytes), static_cast<void>(mbarrier_update(at, {0, 0, bytes})))
WARPDOG_INSTRUCTION(mbarrier_test_wait, (const void* at, mbarrier_token token),
                    mbarrier_test(at, parity_in(token), false))
WARPDOG_INSTRUCTION(mbarrier_test_wait_parity, (const void* at, unsigned parity), mbarrier_test(at, parity, false))
WARPDOG_INSTRUCTION(mbarrier_try_wait, (const void* at, mbarrier_token token, unsigned /*ns*/ = 0),
                    mbarrier_test(at, parity_in(token), true))
WARPDOG_INSTRUCTION(mbarrier_try_wait_parity, (const void* at, unsigned parity, unsigned /*ns*/ = 0),
                    mbarrier_test(at, parity, true))

WARPDOG_INSTRUCTION(cp_async_bulk,
                    (void* to, const void* from, unsigned bytes, void* mbarrier = nullptr, unsigned ranks = 0),
                    copy_bulk(to, from, bytes, mbarrier, ranks))
WARPDOG_INSTRUCTION(cp_async_bulk_commit_group, (), commit_copies(copy_kind::bulk))
WARPDOG_INSTRUCTION(cp_async_bulk_wait_group, (unsigned pending), wait_for_copies(copy_kind::bulk, pending))
WARPDOG_INSTRUCTION(cp_async_bulk_wait_group_read, (unsigned pending), wait_for_copies(copy_kind::bulk, pending))
WARPDOG_INSTRUCTION(cp_async_mbarrier_arrive, (void* at), arrive_after_copies(at, false))
WARPDOG_INSTRUCTION(cp_async_mbarrier_arrive_noinc, (void* at), arrive_after_copies(at, true))
WARPDOG_INSTRUCTION(st_async, (void* to, const auto& value, void* mbarrier),
                    store_async(to, &value, sizeof value, mbarrier))

WARPDOG_INSTRUCTION(barrier_cluster_arrive, (), cluster_arrive())
WARPDOG_INSTRUCTION(barrier_cluster_wait, (), cluster_wait())
WARPDOG_INSTRUCTION(getctarank, (const void* at), static_cast<unsigned>(rank_of(at)))
WARPDOG_INSTRUCTION(elect_sync, (unsigned mask), ::warpdog::cpu::ptx::elect(mask) == lane())
WARPDOG_INSTRUCTION(fence, (), ::warpdog::cpu::ptx::fence())
WARPDOG_INSTRUCTION(fence_proxy_async, (), ::warpdog::cpu::ptx::fence())
WARPDOG_INSTRUCTION(fence_proxy_alias, (), ::warpdog::cpu::ptx::fence())
WARPDOG_INSTRUCTION(fence_mbarrier_init, (), ::warpdog::cpu::ptx::fence())

WARPDOG_INSTRUCTION(get_sreg_tid_x, (), threadIdx.x)
WARPDOG_INSTRUCTION(get_sreg_ctaid_x, (), blockIdx.x)
WARPDOG_INSTRUCTION(get_sreg_laneid, (), lane())
WARPDOG_INSTRUCTION(get_sreg_warpid, (), linear(threadIdx, blockDim) / warpSize)
WARPDOG_INSTRUCTION(get_sreg_smid, (), ::warpdog::detail::sm_id())
WARPDOG_INSTRUCTION(get_sreg_cluster_ctarank, (), cluster_rank())
WARPDOG_INSTRUCTION(get_sreg_cluster_nctarank, (), volume_of(cluster_extent()))
WARPDOG_INSTRUCTION(get_sreg_lanemask_lt, (), (1U << lane()) - 1)
WARPDOG_INSTRUCTION(get_sreg_clock64, (), static_cast<::std::uint64_t>(clock64()))
WARPDOG_INSTRUCTION(get_sreg_globaltimer, (), static_cast<::std::uint64_t>(clock64()))
#undef WARPDOG_INSTRUCTION

template <class T>
T* mapa(space_cluster_t /*space*/, const T* pointer, unsigned rank) {
  return static_cast<T*>(::warpdog::cpu::in_rank(pointer, rank));
}

}  // namespace cuda::ptx
