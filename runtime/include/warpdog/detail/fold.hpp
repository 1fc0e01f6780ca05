// Combining values across a warp and a block, in an order that depends only on which threads take part.
#pragma once

#include <cstring>

#include <warpdog/detail/thread.hpp>

namespace warpdog::detail {

// Shuffles take 32 bits, so this applies one to each such part of a value.
template <class T, class Move>
__device__ __forceinline__ T move_in_parts(T value, Move move) {
  unsigned parts[(sizeof(T) + 3) / 4] = {};
  memcpy(parts, &value, sizeof(T));
  for (unsigned& part : parts) part = move(part);
  memcpy(&value, parts, sizeof(T));
  return value;
}

template <class T>
__device__ __forceinline__ T shuffle(unsigned lanes, T value, unsigned from) {
  return move_in_parts(value, [&](unsigned part) { return __shfl_sync(lanes, part, static_cast<int>(from)); });
}

// The value of the lane whose number differs from the caller's in this bit. All 32 lanes call it.
template <class T>
__device__ __forceinline__ T shuffle_across(T value, int bit) {
  return move_in_parts(value, [&](unsigned part) { return __shfl_xor_sync(all_lanes, part, bit); });
}

// Combines the values of `lanes`, which all call this. The first of them gets the result.
template <class T, class Op>
__device__ __forceinline__ T fold_warp(unsigned lanes, T value, Op op) {
  if (lanes == all_lanes) {
    for (int bit = 1; bit < static_cast<int>(warp_size); bit *= 2) value = op(value, shuffle_across(value, bit));
    return value;
  }
  T total = shuffle(lanes, value, lowest(lanes));
#pragma unroll 1
  for (unsigned rest = lanes & (lanes - 1); rest != 0; rest &= rest - 1)
    total = op(total, shuffle(lanes, value, lowest(rest)));
  return total;
}

// `fold_all` and `fold_some` combine values in the same order, so that floating-point totals agree bit for bit. Blocks
// that got different totals could branch differently, and miss each other at the next barrier. With the values in rows
// of 32, that order is down each column, and then across the columns as a binary tree.

// The loads that a lane has in flight at once, tuned on an H100. More would hide more latency, but cost registers, so
// larger values get fewer. The long batch is for values of one register, while that many rows are left.
constexpr int long_load_batch = 16;
template <class T>
constexpr int load_batch = sizeof(T) <= 5 * sizeof(unsigned) ? 4 : 2;

// A whole warp calls this, and its first lane gets the result. Loads go out `Batch` at a time, since each takes as
// long as a hundred instructions. With a `Batch` of 1, `count` must be at most 32.
template <int Batch, class T, class Op>
__device__ __forceinline__ T fold_all(const T* values, unsigned count, Op op) {
  constexpr int row = warp_size;
  const int from_here = static_cast<int>(count - lane());
  const T* next = values + (from_here > 0 ? lane() : 0);
  T part = *next;
  int left = from_here - row;
  if constexpr (constexpr int many = long_load_batch; Batch > 1 && sizeof(T) <= sizeof(unsigned)) {
#pragma unroll 1
    for (; left > (many - 1) * row; left -= many * row, next += many * row) {
      T loaded[many];
      for (int i = 0; i < many; ++i) loaded[i] = next[(i + 1) * row];
      for (const T& value : loaded) part = op(part, value);
    }
  }
#pragma unroll 1
  for (; Batch > 1 && left > 0; left -= Batch * row, next += Batch * row) {
    T loaded[Batch];
    for (int i = 0; i < Batch; ++i)
      if (left > i * row) loaded[i] = next[(i + 1) * row];
    for (int i = 0; i < Batch; ++i)
      if (left > i * row) part = op(part, loaded[i]);
  }
  __syncwarp();
#pragma unroll
  for (int width = 1; width < row; width *= 2) {
    if (Batch == 1 && static_cast<unsigned>(width) >= count) break;
    const T other = shuffle_across(part, width);
    if (width < from_here) part = op(part, other);
  }
  return part;
}

// The slow form, for a warp of which only `lanes` are left, or with values that are not `present`. At least one must
// be. Every lane gets the result.
template <class T, class Op, class Present>
__device__ __forceinline__ T fold_some(unsigned lanes, const T* values, unsigned count, Op op, Present present) {
  const auto fold_column = [&](unsigned column, T& into) {
    bool any = false;
#pragma unroll 1
    for (unsigned i = column; i < count; i += warp_size) {
      if (!present(i)) continue;
      into = any ? op(into, values[i]) : values[i];
      any = true;
    }
    return any;
  };
  // `pending` has the finished subtree at each level of the tree, and `filled` says which levels have one.
  constexpr unsigned tree_levels = 6;
  T mine{}, part{}, pending[tree_levels];
  const unsigned in_lanes = __ballot_sync(lanes, fold_column(lane(), mine));
  unsigned filled = 0;
#pragma unroll 1
  for (unsigned column = 0; column < warp_size; ++column) {
    bool any = (in_lanes >> column & 1) != 0;
    if (any)
      part = shuffle(lanes, mine, column);
    else if ((lanes >> column & 1) == 0)
      any = fold_column(column, part);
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

// The warps of a block that have a thread left, one bit each.
__device__ __forceinline__ unsigned list_warps() {
  unsigned warps = 0;
#pragma unroll 1
  for (unsigned w = 0; w < warp_count(); ++w)
    if (sync_any(warp() == w)) warps |= 1U << w;
  return warps;
}

}  // namespace warpdog::detail
