// The instructions that the primitives are made of, on the CPU executor. <warpdog/detail/gpu.hpp> has the same names.
#pragma once

#include <warpdog/cpu/runtime.hpp>
#include <warpdog/site.hpp>

namespace warpdog::detail {

using layout::word;

constexpr bool on_cpu_executor = true;
// A waiter sleeps between polls here, so it serves the watchdog at each.
constexpr unsigned polls_per_look = 1, quick_polls = 1;
// All threads share one logical clock, so a block takes long to get going.
constexpr unsigned block_start_ns = 1'000'000;

inline word load(const word* from) { return __atomic_load_n(from, __ATOMIC_RELAXED); }
inline word load_acquire(const word* from) { return __atomic_load_n(from, __ATOMIC_ACQUIRE); }
inline word load_in_block(const word* from) { return load(from); }
inline word load_from_board(const word* from) { return load_acquire(from); }
inline void store(word* to, word value) { __atomic_store_n(to, value, __ATOMIC_RELAXED); }
inline void store_release(word* to, word value) { __atomic_store_n(to, value, __ATOMIC_RELEASE); }
inline void store(word* to, word first, word second) {
  store(to, first);
  store(to + 1, second);
}
inline void store_in_block(word* to, word value) { store(to, value); }
inline void store_to_board(word* to, word value) { store(to, value); }
inline void set_bits(word* in, word bits) { atomicOr(in, bits); }
inline word replace(word* at, word expected, word value) { return atomicCAS(at, expected, value); }
inline word add(word* to, word amount) { return __atomic_fetch_add(to, amount, __ATOMIC_RELAXED); }
inline word add_release(word* to, word amount) { return __atomic_fetch_add(to, amount, __ATOMIC_RELEASE); }

inline void increase(word* to, word amount) { add(to, amount); }
inline void increase_release(word* to, word amount) { add_release(to, amount); }
inline void fence() { __threadfence(); }
inline void increase(unsigned* to, unsigned amount) { atomicAdd(to, amount); }
inline void linger(unsigned /*until_cycle*/) {}
// Code that serves the watchdog must not let other threads run, so it waits for no lane to catch up.
inline unsigned active_lanes() { return 1U << cpu::lane(); }
inline unsigned lower_lanes() {
  return (1U << (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32) - 1;
}
template <class T>
T* for_one_lane(T* address) {
  return address;
}

template <class T>
T opaque(T value) {
  return value;
}
inline uint3 opaque_thread() { return threadIdx; }
inline uint3 opaque_block() { return blockIdx; }

word now();
inline unsigned cycles() { return static_cast<unsigned>(now()); }

inline unsigned sync_count(bool vote) { return cpu::sync_block({.vote = vote}).yes; }
inline bool sync_any(bool vote) { return sync_count(vote) != 0; }
inline void sync() { sync_count(false); }

void relax(unsigned polls);

// Sets the steps that the thread has left in its turn, and returns the old number. Zero or less turns the hooks off.
std::int64_t swap_steps(std::int64_t steps);

// Runs code that serves the watchdog with the executor's hooks off: it takes no logical time and is never pre-empted,
// so a schedule replays alike whatever the watchdog asks for. `noipa` keeps the compiler from merging that code with
// the caller's, whose steps are counted.
template <class Serve>
[[gnu::noipa]] bool unobserved(Serve serve) {
  const std::int64_t steps = swap_steps(0);
  const bool result = serve();
  swap_steps(steps);
  return result;
}

}  // namespace warpdog::detail
