// Ends a kernel that has broken a rule of the primitives. An assert would be simpler, but the first launch of a kernel
// that has one waits for all running kernels, which deadlocks those that need each other.
#pragma once

#include <warpdog/detail/thread.hpp>
#include <warpdog/handles.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

// Copies a string to the board. It writes no terminator, so `to` must be all zeros.
__device__ __forceinline__ void copy_text(char* to, unsigned size, const char* from) {
#pragma unroll 1
  for (unsigned i = 0; i + 1 < size && from[i] != '\0'; ++i) to[i] = from[i];
  __threadfence_system();
}

// The first thread to get here writes the misuse and its line to the board, and traps. Any others sleep until then,
// since their own trap would cut the message short.
[[noreturn]] __device__ __forceinline__ void fail(const watch& in, layout::misuse what, site where) {
  if (in.board != nullptr) {
    constexpr unsigned longest_sleep_ns = 1'000'000;  // that __nanosleep allows
    while (replace(opaque(in.hub) + layout::hub::misused, 0, 1) != 0) __nanosleep(longest_sleep_ns);
    layout::string& entry = opaque(in.board)->misuse;
    copy_text(entry.text, sizeof entry.text, opaque(where.file));
    namespace note = layout::misuse_note;
    store_to_board(&entry.key, note::what::put(static_cast<word>(what)) | note::line::put(where.line) |
                                   note::block::put(own_block()));
    __threadfence_system();
  }
  __trap();
  __builtin_unreachable();
}

}  // namespace warpdog::detail
