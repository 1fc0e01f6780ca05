// The instructions that the primitives are made of, on a GPU. <warpdog/cpu/instructions.hpp> has the same names.
#pragma once

#include <cuda_runtime.h>

#include <warpdog/site.hpp>

namespace warpdog::detail {

using layout::word;

// Polls between two looks at the clock.
constexpr unsigned polls_per_look = 64;
// A block that has room starts within this time of the one before it.
constexpr unsigned block_start_ns = 10'000;

__device__ __forceinline__ word load(const word* from) {
  word value;
  asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

__device__ __forceinline__ word load_acquire(const word* from) {
  word value;
  asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

__device__ __forceinline__ word load_in_block(const word* from) {
  word value;
  asm volatile("ld.relaxed.cta.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

__device__ __forceinline__ word load_from_board(const word* from) {
  word value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

__device__ __forceinline__ void store(word* to, word value) {
  asm volatile("st.relaxed.gpu.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

__device__ __forceinline__ void store_in_block(word* to, word value) {
  asm volatile("st.relaxed.cta.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

__device__ __forceinline__ void store_to_board(word* to, word value) {
  asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

__device__ __forceinline__ word add_release(word* to, word amount) {
  word old;
  asm volatile("atom.release.gpu.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(to), "l"(amount) : "memory");
  return old;
}

__device__ __forceinline__ word now() {
  word ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

// The replays of a CUDA graph may share one id.
__device__ __forceinline__ word grid_id() {
  word id;
  asm("mov.u64 %0, %%gridid;" : "=l"(id));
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

__device__ __forceinline__ bool sync_any(bool vote) { return __syncthreads_or(vote) != 0; }
__device__ __forceinline__ void sync() { __syncthreads(); }

// Unlike __syncthreads_count, this is defined when the lanes of a warp execute it at different instructions.
__device__ __forceinline__ unsigned sync_count(bool vote) {
  unsigned count;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }"
               : "=r"(count)
               : "r"(static_cast<unsigned>(vote))
               : "memory");
  return count;
}

// Between two polls. On a GPU a sleep here would only delay the hand-over.
__device__ __forceinline__ void relax(unsigned /*polls*/) {}

// Ends the kernel as a failed assert does, whatever NDEBUG says.
__device__ __forceinline__ void fail([[maybe_unused]] const char* message, [[maybe_unused]] site where) {
#ifdef __CUDA_ARCH__
  __assert_fail(message, where.file, where.line, "warpdog");
  __builtin_unreachable();
#endif
}

}  // namespace warpdog::detail
