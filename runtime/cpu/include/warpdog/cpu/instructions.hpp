// The instructions that the primitives are made of, on the CPU executor. <warpdog/detail/gpu.hpp> has the same names.
#pragma once

#include <cuda_runtime.h>

#include <warpdog/site.hpp>

namespace warpdog::detail {

using layout::word;

constexpr unsigned polls_per_look = 1;
// All threads share one logical clock, so a block takes long to get going.
constexpr unsigned block_start_ns = 1'000'000;

inline word load(const word* from) { return __atomic_load_n(from, __ATOMIC_RELAXED); }
inline word load_acquire(const word* from) { return __atomic_load_n(from, __ATOMIC_ACQUIRE); }
inline word load_in_block(const word* from) { return load(from); }
inline word load_from_board(const word* from) { return load_acquire(from); }
inline void store(word* to, word value) { __atomic_store_n(to, value, __ATOMIC_RELAXED); }
inline void store_in_block(word* to, word value) { store(to, value); }
inline void store_to_board(word* to, word value) { store(to, value); }
inline void set_bits(word* in, word bits) { atomicOr(in, bits); }
inline word replace(word* at, word expected, word value) { return atomicCAS(at, expected, value); }
inline word add(word* to, word amount) { return __atomic_fetch_add(to, amount, __ATOMIC_RELAXED); }
inline word add_release(word* to, word amount) { return __atomic_fetch_add(to, amount, __ATOMIC_RELEASE); }

template <class T>
T anew(T value) {
  return value;
}
inline uint3 thread_anew() { return threadIdx; }
inline uint3 block_anew() { return blockIdx; }

word now();
word grid_id();
unsigned sm_id();
unsigned dynamic_shared_bytes();

inline unsigned sync_count(bool vote) { return cpu::sync_block(vote).yes; }
inline bool sync_any(bool vote) { return sync_count(vote) != 0; }
inline void sync() { sync_count(false); }

// A waiter gives the one real core to those it waits for.
inline void relax(unsigned polls) { __nanosleep(polls < 500 ? polls * polls : 250'000); }

}  // namespace warpdog::detail
