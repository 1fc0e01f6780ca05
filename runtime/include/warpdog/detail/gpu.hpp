// The instructions that the primitives are made of, on a GPU. <warpdog/cpu/instructions.hpp> has the same names.
#pragma once

#include <cuda_runtime.h>

#include <warpdog/site.hpp>

namespace warpdog::detail {

using layout::word;

constexpr bool on_cpu_executor = false;
// A wait first makes `quick_polls` polls in a bare loop. After that it also looks at the clock and at the watchdog's
// commands, once in `polls_per_look` polls. Both were tuned on an H100.
constexpr unsigned polls_per_look = 16, quick_polls = 128;
// On an H100, a block that has room starts within this time of the one before it. A resident_grid waits so long for
// another member; on a slower GPU it may get fewer members, but is still correct.
constexpr unsigned block_start_ns = 10'000;

__device__ __forceinline__ size_t global(const void* address) { return __cvta_generic_to_global(address); }

__device__ __forceinline__ word load(const word* from) {
  word value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(global(from)) : "memory");
  return value;
}

__device__ __forceinline__ word load_acquire(const word* from) {
  word value;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(global(from)) : "memory");
  return value;
}

__device__ __forceinline__ word load_in_block(const word* from) {
  word value;
  asm volatile("ld.relaxed.cta.global.u64 %0, [%1];" : "=l"(value) : "l"(global(from)) : "memory");
  return value;
}

__device__ __forceinline__ word load_from_board(const word* from) {
  word value;
  asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(global(from)) : "memory");
  return value;
}

__device__ __forceinline__ void store(word* to, word value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(global(to)), "l"(value) : "memory");
}

__device__ __forceinline__ void store_release(word* to, word value) {
  asm volatile("st.release.gpu.global.u64 [%0], %1;" ::"l"(global(to)), "l"(value) : "memory");
}

// Stores two words with one instruction. Each is atomic, but the pair is not. `to` must be aligned to 16 bytes.
__device__ __forceinline__ void store(word* to, word first, word second) {
  asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(global(to)), "l"(first), "l"(second) : "memory");
}

__device__ __forceinline__ void store_in_block(word* to, word value) {
  asm volatile("st.relaxed.cta.global.u64 [%0], %1;" ::"l"(global(to)), "l"(value) : "memory");
}

__device__ __forceinline__ void store_to_board(word* to, word value) {
  asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(global(to)), "l"(value) : "memory");
}

__device__ __forceinline__ unsigned active_lanes() { return __activemask(); }

__device__ __forceinline__ unsigned lower_lanes() {
  unsigned lanes;
  asm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
  return lanes;
}

// Adds an opaque zero to the address, so that nvcc does not turn an atomic on it into a warp-wide one. Where it sees
// that all lanes use one address, it adds code that sums their operands first. Only one lane at a time does these
// atomics, so that code would just cost time and registers.
template <class T>
__device__ __forceinline__ T* for_one_lane(T* address) {
  return address + (lower_lanes() >> 31);
}

__device__ __forceinline__ word add(word* to, word amount) {
  word old;
  asm volatile("atom.relaxed.gpu.global.add.u64 %0, [%1], %2;"
               : "=l"(old)
               : "l"(global(for_one_lane(to))), "l"(amount)
               : "memory");
  return old;
}

__device__ __forceinline__ word add_release(word* to, word amount) {
  word old;
  asm volatile("atom.release.gpu.global.add.u64 %0, [%1], %2;"
               : "=l"(old)
               : "l"(global(for_one_lane(to))), "l"(amount)
               : "memory");
  return old;
}

// Atomic additions that return nothing, so the thread does not wait for them. The caller applies `for_one_lane` to the
// address, which lets it do so outside its critical path.
__device__ __forceinline__ void increase(word* to, word amount) {
  asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(global(to)), "l"(amount) : "memory");
}

__device__ __forceinline__ void increase_release(word* to, word amount) {
  asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(global(to)), "l"(amount) : "memory");
}

// For a 32-bit counter. atomicAdd() would make the thread wait for an answer before it may exit.
__device__ __forceinline__ void increase(unsigned* to, unsigned amount) {
  asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(global(to)), "r"(amount) : "memory");
}

// __threadfence() is also sequentially consistent, which nothing here needs.
__device__ __forceinline__ void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

__device__ __forceinline__ void set_bits(word* in, word bits) {
  asm volatile("red.relaxed.gpu.global.or.b64 [%0], %1;" ::"l"(global(for_one_lane(in))), "l"(bits) : "memory");
}

// A relaxed compare-and-swap. Returns the old value.
__device__ __forceinline__ word replace(word* at, word expected, word value) {
  word old;
  asm volatile("atom.relaxed.gpu.global.cas.b64 %0, [%1], %2, %3;"
               : "=l"(old)
               : "l"(global(at)), "l"(expected), "l"(value)
               : "memory");
  return old;
}

__device__ __forceinline__ word now() {
  word ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

__device__ __forceinline__ unsigned cycles() { return static_cast<unsigned>(clock()); }

// Spins until `cycles()` reaches this value, for delays that are too short for __nanosleep.
__device__ __forceinline__ void linger(unsigned until_cycle) {
  while (static_cast<int>(cycles() - until_cycle) < 0) continue;
}

// The replays of a CUDA graph may share one id.
__device__ __forceinline__ word grid_id() {
  word id;
  asm volatile("mov.u64 %0, %%gridid;" : "=l"(id));
  return id;
}

__device__ __forceinline__ unsigned sm_id() {
  unsigned id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

__device__ __forceinline__ unsigned dynamic_shared_bytes() {
  unsigned bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

// Returns its argument, but the compiler cannot tell. What is computed from the result stays in the seldom-run code
// that needs it, and is not hoisted out of the user's loops to hold a register all through them.
template <class T>
__device__ __forceinline__ T opaque(T value) {
  if constexpr (sizeof(T) == 8)
    asm volatile("" : "+l"(value));
  else
    asm volatile("" : "+r"(value));
  return value;
}

// threadIdx and blockIdx, read again at each call, so that the compiler keeps neither in registers; see `opaque`.
__device__ __forceinline__ uint3 opaque_thread() {
  uint3 at;
  asm volatile("mov.u32 %0, %%tid.x; mov.u32 %1, %%tid.y; mov.u32 %2, %%tid.z;" : "=r"(at.x), "=r"(at.y), "=r"(at.z));
  return at;
}

__device__ __forceinline__ uint3 opaque_block() {
  uint3 at;
  asm volatile("mov.u32 %0, %%ctaid.x; mov.u32 %1, %%ctaid.y; mov.u32 %2, %%ctaid.z;"
               : "=r"(at.x), "=r"(at.y), "=r"(at.z));
  return at;
}

__device__ __forceinline__ bool sync_any(bool vote) { return __syncthreads_or(vote) != 0; }
__device__ __forceinline__ void sync() { __syncthreads(); }

// Unlike __syncthreads_count, this is defined when warps execute it at different instructions.
__device__ __forceinline__ unsigned sync_count(bool vote) {
  unsigned count;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }"
               : "=r"(count)
               : "r"(static_cast<unsigned>(vote))
               : "memory");
  return count;
}

// Called between two polls, for the CPU executor to run other threads. On a GPU a sleep would only delay the waiter.
__device__ __forceinline__ void relax(unsigned /*polls*/) {}

// Runs code that serves the watchdog. The CPU executor keeps such code out of its schedule; here it is a plain call.
template <class Serve>
__device__ __forceinline__ bool unobserved(Serve serve) {
  return serve();
}

}  // namespace warpdog::detail
