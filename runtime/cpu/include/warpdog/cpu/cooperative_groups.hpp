// Stands in for <cooperative_groups.h>: the groups, and the ways to partition them.
#pragma once

#include <warpdog/cpu/lane_groups.hpp>

namespace cooperative_groups {

namespace details {

namespace cpu = ::warpdog::cpu;

inline unsigned rank_in_block() { return cpu::linear(threadIdx, blockDim); }
inline unsigned block_size() { return cpu::volume_of(blockDim); }

// The caller's tile of so many threads of its block, a warp at most.
inline cpu::lane_group tile_of_block(unsigned size) {
  return cpu::lane_group(~0U >> (warpSize - size) << cpu::lane() / size * size, rank_in_block() / size,
                         (block_size() + size - 1) / size);
}

// Each tile of several warps has a barrier of its own, numbered after those that PTX can name.
inline cpu::block_votes sync_tile(unsigned size, bool vote) {
  constexpr unsigned largest_block = 1024;
  return cpu::sync_block(
      {.number = cpu::named_barriers + (largest_block + rank_in_block()) / size, .threads = size, .vote = vote});
}

// The token of a barrier whose arrival and wait are apart.
struct arrival_token {};

}  // namespace details

// Tiles of several warps need no memory of the user's here.
template <unsigned MostThreads = 1024>
struct block_tile_memory {};

class thread_block {
 public:
  using arrival_token = details::arrival_token;

  static void sync() { details::cpu::sync_block({}); }
  // As on a GPU, the arrival already waits.
  static arrival_token barrier_arrive() {
    sync();
    return {};
  }
  static void barrier_wait(arrival_token&& /*token*/ = {}) {}

  static unsigned thread_rank() { return details::rank_in_block(); }
  static unsigned num_threads() { return details::block_size(); }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

class cluster_group {
 public:
  using arrival_token = details::arrival_token;

  static arrival_token barrier_arrive() {
    details::cpu::cluster_arrive();
    return {};
  }
  static void barrier_wait(arrival_token&& /*token*/ = {}) { details::cpu::cluster_wait(); }
  static void sync() { barrier_wait(barrier_arrive()); }

  static unsigned block_rank() { return details::cpu::cluster_rank(); }
  static dim3 dim_blocks() { return details::cpu::cluster_extent(); }
  static dim3 block_index() { return details::cpu::remainder_of(blockIdx, dim_blocks()); }
  static unsigned num_blocks() { return details::cpu::volume_of(dim_blocks()); }
  static unsigned thread_rank() { return block_rank() * details::block_size() + details::rank_in_block(); }
  static unsigned num_threads() { return num_blocks() * details::block_size(); }
  static unsigned size() { return num_threads(); }
  static dim3 dim_threads() {
    const dim3 blocks = dim_blocks();
    return {blocks.x * blockDim.x, blocks.y * blockDim.y, blocks.z * blockDim.z};
  }

  template <class T>
  static T* map_shared_rank(T* pointer, unsigned rank) {
    return static_cast<T*>(details::cpu::in_rank(const_cast<std::remove_cv_t<T>*>(pointer), rank));
  }
  static unsigned query_shared_rank(const void* pointer) {
    return static_cast<unsigned>(details::cpu::rank_of(pointer));
  }
};

class grid_group {
 public:
  using arrival_token = details::arrival_token;
  using count = unsigned long long;

  static bool is_valid() { return details::cpu::is_cooperative(); }
  static void sync() {
    thread_block::sync();
    if (details::rank_in_block() == 0) details::cpu::meet_other_blocks();
    thread_block::sync();
  }

  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  static count num_blocks() { return count{gridDim.x} * gridDim.y * gridDim.z; }
  static count block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + count{gridDim.y} * blockIdx.z); }
  static count num_threads() { return num_blocks() * details::block_size(); }
  static count size() { return num_threads(); }
  static count thread_rank() { return block_rank() * details::block_size() + details::rank_in_block(); }

  static dim3 dim_clusters() { return details::cpu::divided(gridDim, cluster_group::dim_blocks()); }
  static dim3 cluster_index() { return details::cpu::divided(blockIdx, cluster_group::dim_blocks()); }
  static count num_clusters() { return num_blocks() / cluster_group::num_blocks(); }
  static count cluster_rank() { return details::cpu::linear(cluster_index(), dim_clusters()); }
};

class coalesced_group : public details::cpu::lane_group {
 public:
  explicit coalesced_group(const lane_group& lanes) : lane_group(lanes) {}
};

namespace details {

// A tile of several warps.
template <unsigned Size>
class wide_tile {
 public:
  static unsigned thread_rank() { return rank_in_block() % Size; }
  static unsigned meta_group_rank() { return rank_in_block() / Size; }
  static unsigned meta_group_size() { return (block_size() + Size - 1) / Size; }

  static void sync() { sync_tile(Size, false); }
  static int any(int vote) { return static_cast<int>(sync_tile(Size, vote != 0).yes != 0); }
  static int all(int vote) { return static_cast<int>(sync_tile(Size, vote == 0).yes == 0); }

  template <class T>
  static T shfl(T value, unsigned from) {
    T* const slots = slots_for<T>();
    if (thread_rank() == from % Size) slots[0] = value;
    sync();
    value = slots[0];
    sync();
    return value;
  }

  // As lane_group::fold does, for `ranks` that are all, or end at or before the caller.
  template <class T, class Op>
  static T fold(const T& value, Op op, unsigned ranks) {
    const cpu::lane_group warp = tile_of_block(warpSize);
    const unsigned own = thread_rank() / warpSize, whole_warps = ranks / warpSize;
    const T total = warp.fold(value, op, warpSize), rest = warp.fold(value, op, ranks % warpSize);
    T* const slots = slots_for<T>();
    if (warp.thread_rank() == 0) slots[own] = total;
    sync();
    T result = whole_warps == 0 ? rest : slots[0];
    for (unsigned i = 1; i < whole_warps; ++i) result = op(result, slots[i]);
    if (whole_warps != 0 && ranks % warpSize != 0) result = op(result, rest);
    sync();
    return result;
  }

 private:
  // One for each warp of the caller's tile.
  template <class T>
  static T* slots_for() {
    alignas(T) static __shared__ unsigned char slots[warpSize * sizeof(T)];
    return reinterpret_cast<T*>(slots) + meta_group_rank() * (Size / warpSize);
  }
};

template <unsigned Size>
using tile_base = std::conditional_t<(Size > warpSize), wide_tile<Size>, cpu::lane_group>;

}  // namespace details

template <unsigned Size, class Parent = void>
class thread_block_tile : public thread_block_tile<Size> {
 public:
  using thread_block_tile<Size>::thread_block_tile;
};

template <unsigned Size>
class thread_block_tile<Size, void> : public details::tile_base<Size> {
  static_assert(Size != 0 && (Size & (Size - 1)) == 0 && Size <= 1024, "a tile's size is a power of two");

 public:
  explicit thread_block_tile(const details::tile_base<Size>& base) : details::tile_base<Size>(base) {}

  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
};

// Any of the groups, with the kind chosen as it runs.
class thread_group {
 public:
  template <class Group, class = decltype(std::declval<Group>().thread_rank())>
  thread_group(const Group& group) : rank_(group.thread_rank()), size_(group.size()) {
    if constexpr (std::is_base_of_v<details::cpu::lane_group, Group>)
      mask_ = group.get_mask();
    else
      sync_ = &Group::sync;
  }

  void sync() const { return sync_ != nullptr ? sync_() : __syncwarp(mask_); }
  [[nodiscard]] unsigned long long thread_rank() const { return rank_; }
  [[nodiscard]] unsigned long long num_threads() const { return size_; }
  [[nodiscard]] unsigned long long size() const { return size_; }

  friend thread_group tiled_partition(const thread_group& parent, unsigned size);

 private:
  unsigned long long rank_, size_;
  unsigned mask_ = 0;
  void (*sync_)() = nullptr;
};

inline thread_block this_thread_block() { return {}; }
template <unsigned MostThreads>
thread_block this_thread_block(block_tile_memory<MostThreads>& /*scratch*/) {
  return {};
}
inline cluster_group this_cluster() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return thread_block_tile<1>(details::tile_of_block(1)); }

[[gnu::always_inline]] inline coalesced_group coalesced_threads() {
  return coalesced_group(details::cpu::lane_group(__activemask()));
}

template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  using Tile = thread_block_tile<Size, Parent>;
  if constexpr (Size > warpSize) {
    return Tile(details::wide_tile<Size>());
  } else {
    const auto whole = static_cast<unsigned>(parent.size());
    return Tile(details::cpu::lane_group(details::tile_of_block(Size).get_mask(),
                                         static_cast<unsigned>(parent.thread_rank()) / Size,
                                         (whole + Size - 1) / Size));
  }
}

inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned size) {
  return coalesced_group(parent.tile(size));
}

inline thread_group tiled_partition(const thread_group& parent, unsigned size) {
  if (size == 0 || size > warpSize || (size & (size - 1)) != 0) __trap();
  // Of a block's last warp, only the lanes that exist.
  const unsigned lanes =
      std::min<unsigned>(warpSize, details::block_size() - details::rank_in_block() + details::cpu::lane());
  return details::cpu::lane_group(parent.sync_ == nullptr ? parent.mask_ : ~0U >> (warpSize - lanes)).tile(size);
}

template <class Label>
coalesced_group labeled_partition(const details::cpu::lane_group& parent, Label label) {
  const unsigned mask = __match_any_sync(parent.get_mask(), label), below = (mask & -mask) - 1;
  const unsigned leaders = __ballot_sync(parent.get_mask(), (mask & ((1U << details::cpu::lane()) - 1)) == 0);
  return coalesced_group(details::cpu::lane_group(mask, static_cast<unsigned>(__popc(leaders & below)),
                                                  static_cast<unsigned>(__popc(leaders))));
}

inline coalesced_group binary_partition(const details::cpu::lane_group& parent, bool side) {
  return coalesced_group(details::cpu::lane_group(__match_any_sync(parent.get_mask(), side), side ? 1 : 0, 2));
}

template <class Group>
void sync(const Group& group) {
  group.sync();
}
template <class Group>
auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <class Group>
auto group_size(const Group& group) {
  return group.size();
}

template <class Group, class Function, class... Arguments>
void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) std::forward<Function>(function)(std::forward<Arguments>(arguments)...);
}

template <class Group, class Function, class... Arguments>
auto invoke_one_broadcast(const Group& group, Function&& function, Arguments&&... arguments) {
  std::decay_t<std::invoke_result_t<Function, Arguments...>> result{};
  if (group.thread_rank() == 0) result = std::forward<Function>(function)(std::forward<Arguments>(arguments)...);
  return group.shfl(result, 0);
}

}  // namespace cooperative_groups
