// CUDA's built-in variables and functions, for kernels on the CPU executor.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include <warpdog/cpu/host_api.hpp>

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

block_votes sync_block(bool vote);
// The result stays valid until this thread's next call.
const warp_values& sync_warp(unsigned mask, std::uint64_t value);
unsigned lane();

template <class T>
std::uint64_t bits_of(T value) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

// A source outside the warp, or one that takes no part, gives the caller's own value.
template <class T>
T shuffle(unsigned mask, T value, unsigned from) {
  const warp_values& values = sync_warp(mask, bits_of(value));
  if (from < warpSize && (values.lanes >> from & 1) != 0) std::memcpy(&value, &values.of[from], sizeof value);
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

template <class T>
struct same {
  using type = T;
};
template <class T>
using operand = typename same<T>::type;

template <class T, class Change>
T atomically(T* at, Change change) {
  T old;
  __atomic_load(at, &old, __ATOMIC_RELAXED);
  for (T next = change(old); !__atomic_compare_exchange(at, &old, &next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
    next = change(old);
  return old;
}

}  // namespace warpdog::cpu

inline void __syncthreads() { warpdog::cpu::sync_block(false); }
inline int __syncthreads_count(int vote) { return static_cast<int>(warpdog::cpu::sync_block(vote != 0).yes); }
inline int __syncthreads_or(int vote) { return static_cast<int>(__syncthreads_count(vote) != 0); }
inline int __syncthreads_and(int vote) { return static_cast<int>(warpdog::cpu::sync_block(vote == 0).yes == 0); }

// Lanes are scheduled one by one, so none is ever converged with another.
inline unsigned __activemask() { return 1U << warpdog::cpu::lane(); }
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
T __shfl_sync(unsigned mask, T value, int from) {
  return warpdog::cpu::shuffle(mask, value, static_cast<unsigned>(from) % warpSize);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  return warpdog::cpu::shuffle(mask, value, warpdog::cpu::lane() - distance);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  return warpdog::cpu::shuffle(mask, value, warpdog::cpu::lane() + distance);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return warpdog::cpu::shuffle(mask, value, warpdog::cpu::lane() ^ static_cast<unsigned>(bits));
}

void __threadfence_system();
inline void __threadfence() { __threadfence_system(); }
inline void __threadfence_block() { __threadfence_system(); }
void __nanosleep(unsigned ns);
[[noreturn]] void __trap();

inline int __ffs(unsigned bits) { return __builtin_ffs(static_cast<int>(bits)); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

template <class T>
T atomicAdd(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return old + value; });
}
template <class T>
T atomicSub(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return old - value; });
}
template <class T>
T atomicExch(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T /*old*/) { return value; });
}
template <class T>
T atomicMin(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return std::min(old, value); });
}
template <class T>
T atomicMax(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return std::max(old, value); });
}
template <class T>
T atomicAnd(T* at, warpdog::cpu::operand<T> value) {
  return __atomic_fetch_and(at, value, __ATOMIC_RELAXED);
}
template <class T>
T atomicOr(T* at, warpdog::cpu::operand<T> value) {
  return __atomic_fetch_or(at, value, __ATOMIC_RELAXED);
}
template <class T>
T atomicXor(T* at, warpdog::cpu::operand<T> value) {
  return __atomic_fetch_xor(at, value, __ATOMIC_RELAXED);
}
template <class T>
T atomicCAS(T* at, warpdog::cpu::operand<T> expected, warpdog::cpu::operand<T> value) {
  __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
inline unsigned atomicInc(unsigned* at, unsigned last) {
  return warpdog::cpu::atomically(at, [last](unsigned old) { return old >= last ? 0 : old + 1; });
}
