// Ends a kernel that has broken a rule of the primitives. An assert would be simpler, but the first launch of a kernel
// that has one waits for all running kernels, which deadlocks those that need each other.
#pragma once

#include <warpdog/detail/thread.hpp>
#include <warpdog/handles.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

// `to` is all zeros.
__device__ __forceinline__ void copy_text(char* to, unsigned size, const char* from) {
#pragma unroll 1
  for (unsigned i = 0; i + 1 < size && from[i] != '\0'; ++i) to[i] = from[i];
  __threadfence_system();
}

// The first thread to get here leaves word for the host, and the others wait for its trap.
[[noreturn]] __device__ __forceinline__ void fail(const watch& in, layout::misuse what, site where) {
  if (in.board != nullptr) {
    while (replace(opaque(in.hub) + layout::hub::misused, 0, 1) != 0) __nanosleep(1'000'000);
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
