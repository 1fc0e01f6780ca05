// What the forms of memcpy_async have in common, and the C calls of <cuda_pipeline.h>.
#pragma once

#include <warpdog/cpu/libcudacxx.hpp>

namespace cuda {

template <size_t Alignment>
struct aligned_size_t {
  static constexpr size_t align = Alignment;

  explicit constexpr aligned_size_t(size_t bytes) : value(bytes) {}
  constexpr operator size_t() const { return value; }

  size_t value;
};

enum class async_contract_fulfillment { none, async };

}  // namespace cuda

namespace warpdog::cpu {

template <class Size>
inline constexpr size_t alignment_of = 1;
template <size_t Alignment>
inline constexpr size_t alignment_of<cuda::aligned_size_t<Alignment>> = Alignment;

// A copy in the thread's open group. As on a GPU, only one into the block's shared memory is asynchronous.
template <class Size>
[[gnu::always_inline]] inline cuda::async_contract_fulfillment copy_in_group(void* to, const void* from, Size bytes) {
  if (__isShared(to) == 0) {
    memcpy(to, from, static_cast<size_t>(bytes));
    return cuda::async_contract_fulfillment::none;
  }
  copy_async({.to = to, .from = from, .bytes = static_cast<size_t>(bytes), .alignment = alignment_of<Size>});
  return cuda::async_contract_fulfillment::async;
}

}  // namespace warpdog::cpu

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  warpdog::cpu::copy_async({.to = to, .from = from, .bytes = bytes, .zeros = zeros, .alignment = bytes});
}
inline void __pipeline_commit() { warpdog::cpu::commit_copies(warpdog::cpu::copy_kind::plain); }
inline void __pipeline_wait_prior(size_t stages) {
  warpdog::cpu::wait_for_copies(warpdog::cpu::copy_kind::plain, static_cast<unsigned>(stages));
}
