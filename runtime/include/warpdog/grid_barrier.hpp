#pragma once

#include <type_traits>

#include <warpdog/detail/fold.hpp>
#include <warpdog/detail/primitive.hpp>

namespace warpdog {

struct plus {
  template <class T>
  __device__ T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

struct minimum {
  template <class T>
  __device__ T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
};

struct maximum {
  template <class T>
  __device__ T operator()(const T& a, const T& b) const {
    return a < b ? b : a;
  }
};

// A barrier over the blocks of one grid, or some of them. Each thread makes one, once in a kernel, and all threads of
// a block that have not returned make each call together. What any member wrote before it arrived is visible to all
// after they have waited. The waits return false only in a kernel that recovers.
class grid_barrier {
 public:
  struct arrival_token {};

  __device__ __forceinline__ grid_barrier(block& self, ref<grid_barrier> shared)
      : grid_barrier(self, shared, blocks::all(), block::index(), layout::kind::grid_barrier) {}

  // Every member must name the same `members`.
  __device__ __forceinline__ grid_barrier(block& self, ref<grid_barrier> shared, blocks members)
      : grid_barrier(self, shared, members, rank_in(members), layout::kind::grid_barrier) {}

  __device__ __forceinline__ bool arrive_and_wait(site where = site::here()) {
    finish_pending(where);
    const bool leader = begin_round(where);
    return core_.leave(!leader || signal(arriving::to_wait, where) || await(where), where);
  }

  // Arrives without waiting. To arrive again first waits for this round.
  [[nodiscard]] __device__ __forceinline__ arrival_token arrive(site where = site::here()) {
    finish_pending(where);
    if (begin_round(where)) signal(arriving::to_go_on, where);
    pending_ = true;
    return {};
  }

  __device__ __forceinline__ bool wait(arrival_token /*from_arrive*/, site where = site::here()) {
    pending_ = false;
    const bool leader = core_.enter(where);
    return core_.leave(!leader || await(where), where);
  }

  // Arrives, and leaves the barrier for the rest of this launch.
  __device__ __forceinline__ void arrive_and_drop(site where = site::here()) {
    finish_pending(where);
    if (begin_round(where)) signal(arriving::to_drop, where);
    rank_ = members_.count;
  }

  // arrive_and_wait that also combines one value from every thread. All get the same total, on every run. `op` is
  // associative and commutative. After a cancelled wait the result is `value`, and block::cancelled() is true.
  template <class T, class Op>
  __device__ __forceinline__ T reduce(T value, Op op, site where = site::here()) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= layout::barrier::value_words * sizeof(layout::word) &&
                      alignof(T) <= 16,
                  "reduce takes a trivially copyable value of at most 32 bytes");
    finish_pending(where);
    const bool leader = begin_round(where);
    const unsigned lanes = __ballot_sync(detail::all_lanes, 1);
    const bool leading_warp = __any_sync(lanes, leader) != 0;
    const unsigned warps = detail::warp_count();
    // A grid too large to have slots is too large to be resident; it goes on to wait, and is diagnosed.
    const bool has_slots =
        members_.count <= capacity_ && members_.count * warps <= capacity_ * layout::barrier::warps_per_block;
    const detail::value_slots partials = slots(round() % 2 * capacity_), totals = slots(2 * capacity_);
    const detail::value_slots of_warps = slots(3 * capacity_ + rank_ * warps);

    const T of_warp = detail::fold_warp(lanes, value, op);
    if (has_slots && detail::lane() == detail::lowest(lanes)) of_warps.at<T>(detail::warp()) = of_warp;
    const unsigned live = detail::sync_and_list_warps();
    bool passed = true;
    if (leading_warp) {
      if (has_slots) {
        const T of_block = detail::fold_slots<T>(lanes, of_warps, warps, op, [&](unsigned w) { return live >> w & 1; });
        if (leader) partials.at<T>(rank_) = of_block;
      }
      if (leader) passed = signal(arriving::to_wait, where) || await(where);
      __syncwarp(lanes);
      if (__all_sync(lanes, passed) != 0) {
        core_.require(has_slots, layout::misuse::reduction_too_large, where);
        const bool drops = layout::barrier::gone::get(detail::load(core_.words())) != 0;
        const T total = detail::fold_slots<T>(lanes, partials, members_.count, op,
                                              [&](unsigned rank) { return !drops || !has_dropped(rank); });
        if (leader) totals.at<T>(rank_) = total;
      }
    }
    return core_.leave(passed, where) ? totals.at<T>(rank_) : value;
  }

 private:
  friend class resident_grid;

  enum class arriving { to_wait, to_go_on, to_drop };

  // With more members, a look so early gets in the way of the other arrivals more than it gains.
  static constexpr unsigned most_that_look_early = 160;

  __device__ __forceinline__ grid_barrier(block& self, ref<grid_barrier> shared, blocks members, unsigned rank,
                                          layout::kind type)
      : core_(self, shared.words, scope::block),
        type_(type),
        members_(members),
        rank_(rank),
        capacity_(shared.parameter),
        first_round_(first_round(shared.words)) {}

  // No round can end before this block arrives, so every thread of every member gets the same. A round that an
  // earlier launch has left open is skipped.
  __device__ __forceinline__ static unsigned first_round(const layout::word* words) {
    namespace note = layout::barrier::unattended_in;
    const layout::word left = detail::load_acquire(words + layout::barrier::unattended);
    const unsigned current = layout::barrier::round::get(detail::load(words));
    const bool abandoned = note::is_set::get(left) != 0 && note::round::get(left) == current &&
                           note::launch::get(left) != static_cast<unsigned>(detail::grid_id());
    return abandoned ? current + 1 : current;
  }

  __device__ static unsigned rank_in(blocks members) {
    const unsigned distance = block::index() - members.first;
    return members.stride != 0 && distance % members.stride == 0 ? distance / members.stride : members.count;
  }

  [[nodiscard]] __device__ unsigned round() const { return (first_round_ + nth_ - 1) & layout::barrier::round::max; }
  [[nodiscard]] __device__ layout::word* arrival(unsigned rank) const { return core_.words() + layout::table + rank; }

  [[nodiscard]] __device__ detail::value_slots slots(unsigned first) const {
    return detail::value_slots(core_.words() + layout::barrier::values(capacity_) +
                               layout::word{first} * layout::barrier::value_words);
  }

  [[nodiscard]] __device__ bool has_dropped(unsigned rank) const {
    namespace entry = layout::barrier::arrival;
    const layout::word last = detail::load(arrival(rank));
    return entry::dropped::get(last) != 0 && entry::nth::get(last) != nth_ + 1;
  }

  __device__ __forceinline__ void finish_pending(site where) {
    if (pending_) wait({}, where);
  }

  __device__ __forceinline__ bool begin_round(site where) {
    core_.require(rank_ < members_.count, layout::misuse::not_a_member, where);
    ++nth_;
    return core_.enter(where);
  }

  // Clears away the drops and arrivals that an earlier launch has left. Every block does so before its first arrival.
  __device__ __forceinline__ void rejoin() {
    namespace state = layout::barrier;
    if (rank_ < capacity_) detail::store(arrival(rank_), 0);
    const layout::word seen = detail::load(core_.words());
    if (state::round::get(seen) != round())
      detail::replace(core_.words(), seen, state::round::put(round()) | (seen & layout::poison));
    else if (state::gone::get(seen) != 0 && state::dropping::get(seen) == 0)
      detail::replace(core_.words(), seen, seen & ~state::gone::mask);
  }

  // True if a block that is going to wait has already seen the round end.
  __device__ __forceinline__ bool signal(arriving how, site where) {
    namespace state = layout::barrier;
    const bool drop = how == arriving::to_drop;
    if (nth_ == 1) {
      rejoin();
      if (rank_ == 0 && type_ == layout::kind::grid_barrier && how == arriving::to_wait)
        detail::note_gathering(core_.watched_by(), members_.count, where);
    }
    const unsigned weight = rank_ == 0 && members_.count <= state::full ? state::full - (members_.count - 1) : 1;
    const auto note_arrival = [&] {
      if (rank_ >= capacity_) return;
      detail::store(arrival(rank_), state::arrival::nth::put(nth_) | state::arrival::round::put(round()) |
                                        state::arrival::dropped::put(drop) |
                                        state::arrival::launch::put(detail::grid_id()));
    };
    // Reductions rely on the note of a drop. Any other is for the watchdog, and can hide behind the wait.
    if (drop) {
      note_arrival();
      detail::set_bits(core_.words(), state::dropping::one);
    }
    const layout::word before =
        detail::add_release(core_.words(), weight * (drop ? state::gone::one : state::arrived::one));
    // These take no time: the addition is still on its way.
    if (!drop) note_arrival();
    if (how != arriving::to_wait) {
      namespace note = state::unattended_in;
      detail::store(core_.words() + state::unattended,
                    note::round::put(round()) | note::is_set::one | note::launch::put(detail::grid_id()));
    }
    core_.self().progress(nth_);
    const bool looks =
        how == arriving::to_wait && members_.count <= most_that_look_early && core_.watched_by().jitter == 0;
    const layout::word seen = looks ? detail::load_acquire(core_.words()) : layout::poison;
    const unsigned gone = state::gone::get(before) + (drop ? weight : 0);
    if (state::arrived::get(before) + state::gone::get(before) + weight == state::full) {
      if (gone != 0) detail::add(core_.words(), gone * state::arrived::one - (before & state::dropping::mask));
      core_.record(round(), layout::history::event::completed, nth_, where, round());
    }
    core_.signalled();
    return (seen & layout::poison) == 0 && state::round::get(seen) != round();
  }

  __device__ __forceinline__ bool await(site where) {
    detail::need what = core_.needing(type_, where);
    what.wanted = nth_;
    what.first = members_.first;
    what.count = members_.count;
    what.stride = members_.stride;
    return core_.wait_for_word(what, [&](layout::word seen) { return layout::barrier::round::get(seen) != round(); });
  }

  detail::primitive core_;
  layout::kind type_;
  blocks members_;
  unsigned rank_;
  unsigned capacity_;
  unsigned first_round_;
  unsigned nth_ = 0;
  bool pending_ = false;
};

}  // namespace warpdog
