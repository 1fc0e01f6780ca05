// CUDA's built-in variables and functions, for kernels on the CPU executor.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include <warpdog/cpu/clusters.hpp>

// The executor sets these whenever it resumes a thread.
extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace warpdog::cpu {

struct block_votes {
  unsigned yes, all;
};

// What each lane of a warp brought to a collective operation.
struct warp_values {
  unsigned lanes;
  std::array<std::uint64_t, warpSize> of;
};

// A thread's arrival at one of its block's barriers.
struct barrier_arrival {
  unsigned number = 0;
  unsigned threads = 0;  // that the barrier is to count; zero for all that have not returned
  bool vote = false;
  bool waits = true;           // otherwise it waits only for its warp
  const char* file = nullptr;  // and line of a __syncthreads(), which all threads must agree on
  unsigned line = 0;
};

constexpr unsigned named_barriers = 16;

block_votes sync_block(const barrier_arrival& arrival);
// The same for a number and a count that come from the program, and must be ones that PTX allows.
block_votes sync_named(const barrier_arrival& arrival);
// Lets the other lanes of the warp catch up, and returns those that have got to the same call.
unsigned converge();
// The result stays valid until this thread's next call.
const warp_values& sync_warp(unsigned mask, std::uint64_t value);
unsigned lane();

// The parentheses get past the macro in library_calls.hpp, so that these copies between locals cost nothing.
template <class T>
std::uint64_t bits_of(T value) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  (__builtin_memcpy)(&bits, &value, sizeof value);
  return bits;
}

// A source outside the warp, or one that takes no part, gives the caller's own value.
template <class T>
T shuffle(unsigned mask, T value, unsigned from) {
  const warp_values& values = sync_warp(mask, bits_of(value));
  if (from < warpSize && (values.lanes >> from & 1) != 0)
    (__builtin_memcpy)(static_cast<void*>(&value), &values.of[from], sizeof value);
  return value;
}

template <class Test>
unsigned lanes_where(unsigned mask, std::uint64_t value, Test test) {
  const warp_values& values = sync_warp(mask, value);
  unsigned found = 0;
  for (unsigned i = 0; i < warpSize; ++i)
    if ((values.lanes >> i & 1) != 0 && test(values.of[i])) found |= 1U << i;
  return found;
}

template <class T, class Op>
T reduce_lanes(unsigned mask, T value, Op op) {
  const warp_values& values = sync_warp(mask, bits_of(value));
  for (unsigned i = 0; i < warpSize; ++i)
    if ((values.lanes >> i & 1) != 0 && i != lane()) value = op(value, static_cast<T>(values.of[i]));
  return value;
}

// The first and last lane of the caller's part of a warp that is cut into parts of this width.
inline unsigned first_lane(int width) { return lane() & ~static_cast<unsigned>(width - 1); }
inline unsigned last_lane(int width) { return lane() | static_cast<unsigned>(width - 1); }

}  // namespace warpdog::cpu

#define WARPDOG_CALLER const char *file = __builtin_FILE(), unsigned line = __builtin_LINE()
inline int __syncthreads_count(int vote, WARPDOG_CALLER) {
  return static_cast<int>(warpdog::cpu::sync_block({.vote = vote != 0, .file = file, .line = line}).yes);
}
inline void __syncthreads(WARPDOG_CALLER) { __syncthreads_count(0, file, line); }
inline int __syncthreads_or(int vote, WARPDOG_CALLER) {
  return static_cast<int>(__syncthreads_count(vote, file, line) != 0);
}
inline int __syncthreads_and(int vote, WARPDOG_CALLER) {
  return static_cast<int>(__syncthreads_count(static_cast<int>(vote == 0), file, line) == 0);
}
#undef WARPDOG_CALLER
inline void __barrier_sync(unsigned number) { warpdog::cpu::sync_named({number}); }
inline void __barrier_sync_count(unsigned number, unsigned threads) { warpdog::cpu::sync_named({number, threads}); }

[[gnu::always_inline]] inline unsigned __activemask() { return warpdog::cpu::converge(); }
inline void __syncwarp(unsigned mask = ~0U) { warpdog::cpu::sync_warp(mask, 0); }

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return warpdog::cpu::lanes_where(mask, vote != 0, [](std::uint64_t theirs) { return theirs != 0; });
}
inline int __any_sync(unsigned mask, int vote) { return static_cast<int>(__ballot_sync(mask, vote) != 0); }
inline int __all_sync(unsigned mask, int vote) { return static_cast<int>(__ballot_sync(mask, vote == 0) == 0); }

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  const std::uint64_t mine = warpdog::cpu::bits_of(value);
  return warpdog::cpu::lanes_where(mask, mine, [mine](std::uint64_t theirs) { return theirs == mine; });
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* agree) {
  const unsigned same = __match_any_sync(mask, value);
  *agree = static_cast<int>(same == __ballot_sync(mask, 1));
  return *agree != 0 ? mask : 0;
}

template <class T>
T __shfl_sync(unsigned mask, T value, int from, int width = warpSize) {
  return warpdog::cpu::shuffle(mask, value,
                               warpdog::cpu::first_lane(width) + static_cast<unsigned>(from & (width - 1)));
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
  const unsigned own = warpdog::cpu::lane();
  return warpdog::cpu::shuffle(mask, value, distance <= own - warpdog::cpu::first_lane(width) ? own - distance : own);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
  const unsigned own = warpdog::cpu::lane();
  return warpdog::cpu::shuffle(mask, value, distance <= warpdog::cpu::last_lane(width) - own ? own + distance : own);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const unsigned own = warpdog::cpu::lane(), from = own ^ static_cast<unsigned>(bits);
  return warpdog::cpu::shuffle(mask, value, from <= warpdog::cpu::last_lane(width) ? from : own);
}

template <class T>
T __reduce_add_sync(unsigned mask, T value) {
  return warpdog::cpu::reduce_lanes(mask, value, [](T a, T b) { return a + b; });
}
template <class T>
T __reduce_min_sync(unsigned mask, T value) {
  return warpdog::cpu::reduce_lanes(mask, value, [](T a, T b) { return std::min(a, b); });
}
template <class T>
T __reduce_max_sync(unsigned mask, T value) {
  return warpdog::cpu::reduce_lanes(mask, value, [](T a, T b) { return std::max(a, b); });
}

inline unsigned __reduce_and_sync(unsigned mask, unsigned value) {
  return warpdog::cpu::reduce_lanes(mask, value, [](unsigned a, unsigned b) { return a & b; });
}
inline unsigned __reduce_or_sync(unsigned mask, unsigned value) {
  return warpdog::cpu::reduce_lanes(mask, value, [](unsigned a, unsigned b) { return a | b; });
}
inline unsigned __reduce_xor_sync(unsigned mask, unsigned value) {
  return warpdog::cpu::reduce_lanes(mask, value, [](unsigned a, unsigned b) { return a ^ b; });
}

void __threadfence_system();
inline void __threadfence() { __threadfence_system(); }
inline void __threadfence_block() { __threadfence_system(); }
void __nanosleep(unsigned ns);
[[noreturn]] void __trap();

// The logical clock, at one cycle a nanosecond.
long long clock64();

// A load that gets past the SM's cache may be a poll, so it is made every time.
template <class T>
[[gnu::always_inline]] inline T __ldcg(const T* from) {
  __asm__ __volatile__("" ::: "memory");
  return *static_cast<std::conditional_t<std::is_scalar_v<T>, const volatile T*, const T*>>(from);
}
template <class T>
[[gnu::always_inline]] inline T __ldcv(const T* from) {
  return __ldcg(from);
}

#define WARPDOG_HINTS(load, store)                                               \
  template <class T>                                                             \
  [[gnu::always_inline]] inline T load(const T* from) {                          \
    return *from;                                                                \
  }                                                                              \
  template <class T>                                                             \
  [[gnu::always_inline]] inline void store(T* to, std::common_type_t<T> value) { \
    *to = value;                                                                 \
    __asm__ __volatile__("" ::: "memory");                                       \
  }
WARPDOG_HINTS(__ldg, __stwb)
WARPDOG_HINTS(__ldca, __stcg)
WARPDOG_HINTS(__ldcs, __stcs)
WARPDOG_HINTS(__ldlu, __stwt)
#undef WARPDOG_HINTS
