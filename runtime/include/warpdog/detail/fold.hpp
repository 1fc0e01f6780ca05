// Combining values across a warp and a block, in an order that depends only on which threads take part.
#pragma once

#include <cstring>

#include <warpdog/detail/thread.hpp>

namespace warpdog::detail {

template <class T>
__device__ __forceinline__ T shuffle(unsigned lanes, T value, unsigned from) {
  unsigned parts[(sizeof(T) + 3) / 4] = {};
  memcpy(parts, &value, sizeof(T));
  for (unsigned& part : parts) part = __shfl_sync(lanes, part, static_cast<int>(from));
  memcpy(&value, parts, sizeof(T));
  return value;
}

// Combines the values of `lanes`, which all call this. The first of them gets the result.
template <class T, class Op>
__device__ __forceinline__ T fold_warp(unsigned lanes, T value, Op op) {
  if (lanes == all_lanes) {
    for (unsigned distance = 1; distance < warp_size; distance *= 2)
      value = op(value, shuffle(lanes, value, lane() ^ distance));
    return value;
  }
  T total = shuffle(lanes, value, lowest(lanes));
#pragma unroll 1
  for (unsigned rest = lanes & (lanes - 1); rest != 0; rest &= rest - 1)
    total = op(total, shuffle(lanes, value, lowest(rest)));
  return total;
}

// Combines every 32nd of `count` values, from `column` on, but for those that are `absent`. False if there was none.
// Loads go out `Batch` at a time, since each takes as long as hundreds of instructions.
template <unsigned Batch, class T, class Op, class Absent>
__device__ __forceinline__ bool fold_column(const T* values, unsigned count, unsigned column, Op op, Absent absent,
                                            T& into) {
  bool any = false;
#pragma unroll 1
  for (unsigned first = column; first < count; first += Batch * warp_size) {
    T loaded[Batch]{};
    for (unsigned i = 0; i < Batch; ++i)
      if (first + i * warp_size < count) loaded[i] = values[first + i * warp_size];
    const unsigned skipped = absent(first, Batch);
    for (unsigned i = 0; i < Batch; ++i) {
      if (first + i * warp_size >= count || (skipped >> i & 1) != 0) continue;
      into = any ? op(into, loaded[i]) : loaded[i];
      any = true;
    }
  }
  return any;
}

// What fold_values does with shuffles, in one thread.
template <class T, class Op, class Absent>
__device__ __forceinline__ T fold_alone(const T* values, unsigned count, Op op, Absent absent) {
  T pending[6], part{};
  unsigned filled = 0;
#pragma unroll 1
  for (unsigned column = 0; column < warp_size; ++column) {
    bool any = fold_column<1>(values, count, column, op, absent, part);
    unsigned level = 0;
#pragma unroll 1
    for (; (column >> level & 1) != 0; ++level) {
      if ((filled >> level & 1) == 0) continue;
      part = any ? op(pending[level], part) : pending[level];
      any = true;
    }
    pending[level] = part;
    filled = (filled & ~(1U << level)) | (any ? 1U << level : 0);
  }
  return part;
}

// Combines `count` values, at least one of them present: first each column, then those as a binary tree.
// `absent(first, n)` has a bit for each of n values in a column. All of `lanes` call this, and the first gets the
// result. It is the same, bit for bit, whichever lanes those are: blocks that disagree on a total would part ways.
template <unsigned Batch, class T, class Op, class Absent>
__device__ __forceinline__ T fold_values(unsigned lanes, const T* values, unsigned count, Op op, Absent absent) {
  if (__builtin_expect(lanes != all_lanes, 0))
    return lane() == lowest(lanes) ? fold_alone(values, count, op, absent) : T{};
  T part{};
  const unsigned filled =
      __ballot_sync(all_lanes, fold_column<Batch>(values, count, lane(), op, absent, part)) >> lane();
#pragma unroll
  for (unsigned width = 1; width < warp_size; width *= 2) {
    if (width >= count) break;
    const T other = shuffle(all_lanes, part, lane() ^ width);
    const unsigned half = (1U << width) - 1;
    if ((filled >> width & half) != 0) part = (filled & half) != 0 ? op(part, other) : other;
  }
  return part;
}

// The warps of a block that have a thread left, one bit each.
__device__ __forceinline__ unsigned list_warps() {
  unsigned warps = 0;
#pragma unroll 1
  for (unsigned w = 0; w < warp_count(); ++w)
    if (sync_any(warp() == w)) warps |= 1U << w;
  return warps;
}

}  // namespace warpdog::detail
