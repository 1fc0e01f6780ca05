// Cooperative groups within a warp: what tiles and coalesced groups have in common.
#pragma once

#include <warpdog/cpu/runtime.hpp>

namespace warpdog::cpu {

// What each of some lanes has brought, for a type of any size.
template <class T>
class gathered {
 public:
  gathered(unsigned mask, const T& value) {
    std::uint64_t mine[pieces] = {};
    (__builtin_memcpy)(mine, static_cast<const void*>(&value), sizeof value);
    for (size_t i = 0; i + 1 < pieces; ++i) earlier_[i] = sync_warp(mask, mine[i]);
    last_ = &sync_warp(mask, mine[pieces - 1]);
  }

  // Those that have returned are missing.
  [[nodiscard]] unsigned lanes() const { return last_->lanes; }

  // Valid until the thread's next warp-wide operation. `value` only lends its storage.
  [[nodiscard]] T of(unsigned lane, T value) const {
    std::uint64_t theirs[pieces];
    for (size_t i = 0; i + 1 < pieces; ++i) theirs[i] = earlier_[i].of[lane];
    theirs[pieces - 1] = last_->of[lane];
    (__builtin_memcpy)(static_cast<void*>(&value), theirs, sizeof value);
    return value;
  }

 private:
  static constexpr size_t pieces = (sizeof(T) + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t);

  std::array<warp_values, pieces - 1> earlier_;
  const warp_values* last_;
};

// Some lanes of the caller's warp, ranked in their order.
class lane_group {
 public:
  explicit lane_group(unsigned mask, unsigned meta_rank = 0, unsigned meta_size = 1)
      : mask_(mask), rank_(count(mask & ((1U << lane()) - 1))), meta_rank_(meta_rank), meta_size_(meta_size) {}

  [[nodiscard]] unsigned get_mask() const { return mask_; }
  [[nodiscard]] unsigned thread_rank() const { return rank_; }
  [[nodiscard]] unsigned num_threads() const { return count(mask_); }
  [[nodiscard]] unsigned size() const { return num_threads(); }
  [[nodiscard]] unsigned meta_group_rank() const { return meta_rank_; }
  [[nodiscard]] unsigned meta_group_size() const { return meta_size_; }

  void sync() const { __syncwarp(mask_); }

  template <class T>
  [[nodiscard]] T shfl(T value, unsigned from) const {
    return value_of(value, from % size());
  }
  template <class T>
  [[nodiscard]] T shfl_up(T value, unsigned distance) const {
    return value_of(value, distance <= rank_ ? rank_ - distance : rank_);
  }
  template <class T>
  [[nodiscard]] T shfl_down(T value, unsigned distance) const {
    return value_of(value, distance < size() - rank_ ? rank_ + distance : rank_);
  }
  template <class T>
  [[nodiscard]] T shfl_xor(T value, unsigned bits) const {
    return value_of(value, (rank_ ^ bits) < size() ? rank_ ^ bits : rank_);
  }

  [[nodiscard]] int any(int vote) const { return __any_sync(mask_, vote); }
  [[nodiscard]] int all(int vote) const { return __all_sync(mask_, vote); }
  [[nodiscard]] unsigned ballot(int vote) const { return ranks_of(__ballot_sync(mask_, vote)); }
  template <class T>
  [[nodiscard]] unsigned match_any(T value) const {
    return ranks_of(__match_any_sync(mask_, value));
  }
  template <class T>
  unsigned match_all(T value, int& agree) const {
    return ranks_of(__match_all_sync(mask_, value, &agree));
  }

  // Combines the values of the first `ranks` lanes, in order. If there are none, it gives T().
  template <class T, class Op>
  [[nodiscard]] T fold(const T& value, Op op, unsigned ranks) const {
    const gathered<T> all(mask_, value);
    unsigned left = all.lanes() & (ranks < size() ? (1U << lane_of(ranks)) - 1 : ~0U);
    if (left == 0) return T();
    T result = all.of(lowest(left), value);
    while ((left &= left - 1) != 0) result = op(result, all.of(lowest(left), value));
    return result;
  }

  // The caller's part, when the group is cut into parts of so many lanes.
  [[nodiscard]] lane_group tile(unsigned lanes) const {
    const unsigned first = rank_ / lanes * lanes, last = std::min(first + lanes, size()) - 1;
    return lane_group(mask_ & ~0U << lane_of(first) & ~0U >> (warpSize - 1 - lane_of(last)), rank_ / lanes,
                      (size() + lanes - 1) / lanes);
  }

 private:
  static unsigned count(unsigned lanes) { return static_cast<unsigned>(__builtin_popcount(lanes)); }
  static unsigned lowest(unsigned lanes) { return static_cast<unsigned>(__builtin_ctz(lanes)); }

  [[nodiscard]] bool has_gaps() const { return ((mask_ + (mask_ & -mask_)) & mask_) != 0; }

  [[nodiscard]] unsigned lane_of(unsigned rank) const {
    if (!has_gaps()) return lowest(mask_) + rank;
    unsigned left = mask_;
    while (rank-- != 0) left &= left - 1;
    return lowest(left);
  }

  [[nodiscard]] unsigned ranks_of(unsigned lanes) const {
    if (!has_gaps()) return lanes >> lowest(mask_);
    unsigned ranks = 0;
    for (; lanes != 0; lanes &= lanes - 1) ranks |= 1U << count(mask_ & ((1U << lowest(lanes)) - 1));
    return ranks;
  }

  template <class T>
  [[nodiscard]] T value_of(const T& value, unsigned rank) const {
    const gathered<T> all(mask_, value);
    const unsigned from = lane_of(rank);
    return (all.lanes() >> from & 1) != 0 ? all.of(from, value) : value;
  }

  unsigned mask_, rank_, meta_rank_, meta_size_;
};

}  // namespace warpdog::cpu
