// Combining values across a warp and a block, in an order that depends only on which threads take part.
#pragma once

#include <cstring>

#include <warpdog/detail/thread.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

template <class T>
__device__ __forceinline__ T shuffle(unsigned lanes, T value, unsigned from) {
  unsigned parts[(sizeof(T) + 3) / 4] = {};
  memcpy(parts, &value, sizeof(T));
  for (unsigned& part : parts) part = __shfl_sync(lanes, part, static_cast<int>(from));
  memcpy(&value, parts, sizeof(T));
  return value;
}

// Room for values of any type that a reduction takes.
class value_slots {
 public:
  __device__ explicit value_slots(word* first) : first_(first) {}

  template <class T>
  [[nodiscard]] __device__ T& at(unsigned i) const {
    return *reinterpret_cast<T*>(first_ + word{i} * layout::barrier::value_words);
  }

 private:
  word* first_;
};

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

// Combines the slots below `count` that are `present`, at least one. All of `lanes` call this and get the result.
// It is the same, bit for bit, whichever lanes those are: blocks that disagree on a total would part ways.
template <class T, class Op, class Present>
__device__ __forceinline__ T fold_slots(unsigned lanes, value_slots slots, unsigned count, Op op, Present present) {
  const auto fold_column = [&](unsigned column, T& into) {
    bool any = false;
#pragma unroll 1
    for (unsigned i = column; i < count; i += warp_size) {
      if (!present(i)) continue;
      into = any ? op(into, slots.at<T>(i)) : slots.at<T>(i);
      any = true;
    }
    return any;
  };
  T mine{}, total{};
  const unsigned filled = __ballot_sync(lanes, fold_column(lane(), mine));
  bool any = false;
#pragma unroll 1
  for (unsigned column = 0; column < warp_size && column < count; ++column) {
    T part{};
    if ((filled >> column & 1) != 0)
      part = shuffle(lanes, mine, column);
    else if ((lanes >> column & 1) != 0 || !fold_column(column, part))
      continue;
    total = any ? op(total, part) : part;
    any = true;
  }
  return total;
}

// A block barrier that returns the warps that have a thread left, one bit each.
__device__ __forceinline__ unsigned sync_and_list_warps() {
  if (sync_count(true) == thread_count()) return all_lanes;
  unsigned warps = 0;
#pragma unroll 1
  for (unsigned w = 0; w < warp_count(); ++w)
    if (sync_any(warp() == w)) warps |= 1U << w;
  return warps;
}

}  // namespace warpdog::detail
