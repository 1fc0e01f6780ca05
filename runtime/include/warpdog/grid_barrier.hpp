#pragma once

#include <type_traits>

#include <warpdog/detail/arrival_counter.hpp>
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

// A barrier over the blocks of one grid, or some of them. Each thread makes one view of it in a kernel, and all
// threads of a block that have not returned make each call together. What any member wrote before it arrived is visible
// to all after they have waited. The waits return false only in a kernel that recovers.
class grid_barrier {
 public:
  struct arrival_token {};

  // Every member must name the same `members`.
  __device__ __forceinline__ grid_barrier(block& self, ref<grid_barrier> shared, blocks members = blocks::all(),
                                          site where = site::here())
      : grid_barrier(self, shared, members, rank_in(members), layout::kind::grid_barrier, where) {
    core_.require_first_view(where);
  }

  __device__ __forceinline__ ~grid_barrier() {
    if (is_user_) detail::increase(users(), layout::word{0} - as_user());
  }

  grid_barrier(const grid_barrier&) = delete;
  grid_barrier& operator=(const grid_barrier&) = delete;

  __device__ __forceinline__ bool arrive_and_wait(site where = site::here()) {
    finish_pending(where);
    count_round(where);
    unsigned first_poll = 0;
    const bool leader = core_.enter_and_signal(where, [&] { first_poll = signal_to_wait(where); });
    return core_.leave(!leader || ends_soon(first_poll) || await(where), where);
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
    count_round(where);
    core_.check(where);
    const unsigned lanes = __ballot_sync(detail::all_lanes, 1), warps = detail::warp_count();
    // The slots for partial results suffice for any grid that can be resident. A larger one writes none, and goes on to
    // the wait, where the watchdog reports that it does not fit.
    const bool has_slots =
        members_.count <= capacity_ && members_.count * warps <= capacity_ * layout::barrier::warps_per_block;
    T* const of_warps = slots<T>(3 * capacity_ + rank_ * warps);
    const T of_warp = detail::fold_warp(lanes, value, op);
    if (has_slots && detail::lane() == detail::lowest(lanes)) of_warps[detail::warp()] = of_warp;

    unsigned live = detail::all_lanes;
    if (__builtin_expect(detail::sync_count(true) != detail::thread_count(), 0)) live = detail::list_warps();
    bool passed = true;
    if (detail::warp() == detail::lowest(live)) {
      const bool leader = detail::lane() == detail::lowest(lanes);
      T* const of_blocks = slots<T>(round() % 2 * capacity_);
      if (has_slots) {
        const T of_block =
            live == detail::all_lanes && lanes == detail::all_lanes
                ? detail::fold_all<1>(of_warps, warps, op)
                : detail::fold_some(lanes, of_warps, warps, op, [&](unsigned w) { return live >> w & 1; });
        if (leader) of_blocks[rank_] = of_block;
      }
      bool all_came = false;
      if (leader) {
        const bool was_soon = ends_soon(signal_to_wait(where));
        passed = was_soon || await(where);
        // A quick end shows that nobody has dropped, unless the barrier is sharded: its mirrors do not count drops.
        all_came = was_soon && quick_weight_ != 0;
      }
      __syncwarp(lanes);
      all_came = __any_sync(lanes, all_came) != 0;
      if (all_came || __all_sync(lanes, passed) != 0) {
        core_.require(has_slots, layout::misuse::reduction_too_large, where);
        all_came =
            all_came || __all_sync(lanes, detail::load(core_.words() + layout::barrier::has_had_drops) == 0) != 0;
        const T total = all_came && lanes == detail::all_lanes
                            ? detail::fold_all<detail::load_batch<T>>(of_blocks, members_.count, op)
                            : detail::fold_some(lanes, of_blocks, members_.count, op,
                                                [&](unsigned rank) { return all_came || !has_dropped(rank); });
        if (leader) *slots<T>(2 * capacity_ + rank_) = total;
      }
    }
    return core_.leave(passed, where) ? *slots<T>(2 * capacity_ + rank_) : value;
  }

 private:
  friend class resident_grid;

  enum class arriving { to_wait, to_go_on, to_drop };

  template <class Barrier>
  __device__ __forceinline__ grid_barrier(block& self, ref<Barrier> shared, blocks members, unsigned rank,
                                          layout::kind type, site where)
      : core_(self, shared, scope::block, where),
        type_(type),
        members_(members),
        rank_(rank),
        capacity_(shared.parameter),
        first_round_(detail::arrival_counter::first_round(shared.words)) {}

  __device__ static unsigned rank_in(blocks members) {
    const unsigned distance = block::index() - members.first;
    return members.stride != 0 && distance % members.stride == 0 ? distance / members.stride : members.count;
  }

  [[nodiscard]] __device__ unsigned round() const { return (first_round_ + nth_ - 1) & layout::barrier::round::max; }
  [[nodiscard]] __device__ layout::word* arrival(unsigned rank) const {
    return core_.words() + layout::barrier::arrivals + rank;
  }
  [[nodiscard]] __device__ detail::arrival_counter counter() const {
    return {core_.words(), rank_, members_.count, capacity_};
  }

  template <class T>
  [[nodiscard]] __device__ T* slots(unsigned first) const {
    return reinterpret_cast<T*>(core_.words() + layout::barrier::values(capacity_) +
                                layout::word{first} * layout::barrier::value_words);
  }

  [[nodiscard]] __device__ bool has_dropped(unsigned rank) const {
    namespace entry = layout::barrier::arrival;
    const layout::word last = detail::load(arrival(rank));
    return entry::dropped::get(last) != 0 && entry::nth::get(last) != nth_ + 1;
  }

  __device__ __forceinline__ void count_round(site where) {
    core_.require(rank_ < members_.count, layout::misuse::not_a_member, where);
    ++nth_;
    // Only the leader signals, but setting the flag in every thread lets the compiler fold it, and saves a register.
    core_.signalled();
  }

  __device__ __forceinline__ void finish_pending(site where) {
    if (pending_) wait({}, where);
  }

  __device__ __forceinline__ bool begin_round(site where) {
    count_round(where);
    return core_.enter(where);
  }

  __device__ __forceinline__ void note_arrival(bool drops) const {
    namespace entry = layout::barrier::arrival;
    if (rank_ < capacity_)
      detail::store(arrival(rank_), entry::nth::put(nth_) | entry::round::put(round()) | entry::dropped::put(drops) |
                                        entry::launch::put(detail::grid_id()));
  }

  // Only a barrier whose members can all be resident keeps their paths.
  [[nodiscard]] __device__ bool keeps_paths() const { return detail::watching && members_.count <= capacity_; }
  [[nodiscard]] __device__ layout::word* path(unsigned slot) const {
    return core_.words() + (layout::barrier::paths(capacity_) + slot * members_.count + detail::opaque(rank_));
  }

  __device__ __forceinline__ void note_line(site where) const {
    if (keeps_paths())
      detail::increase(detail::for_one_lane(path(where.line % layout::barrier::path::slots)),
                       layout::barrier::path::step(detail::key_of(detail::opaque(where.file)), where.line));
  }

  [[nodiscard]] __device__ layout::word* users() const {
    return detail::for_one_lane(detail::opaque(core_.words()) + layout::barrier::users);
  }
  [[nodiscard]] __device__ layout::word as_user() const {
    namespace user = layout::barrier::user;
    constexpr unsigned apart = 0x9E3779B1U;  // spreads the first member over the bits that launches seldom differ in
    return user::count::one | user::launches::put(detail::grid_id() * layout::max_objects +
                                                  detail::opaque(core_.watched_by().index) + members_.first * apart);
  }

  // Before a member's first arrival. The counters cannot tell two kernels or two rows apart, so the second traps before
  // it touches them. All updates of `users` are atomic, and a launch has undone its own by the time that it ends.
  __device__ __forceinline__ void join(site where) {
    if (detail::watching) {
      const layout::word others = detail::add(users(), as_user());
      is_user_ = true;
#pragma unroll 1
      for (unsigned slot = 0; slot < layout::barrier::path::slots && keeps_paths(); ++slot)
        detail::store(path(slot), 0);
      core_.require(others == layout::barrier::user::count::get(others) * as_user(), layout::misuse::barrier_shared,
                    where);
    }
    if (rank_ < capacity_) detail::store(arrival(rank_), 0);
    counter().rejoin(round());
  }

  __device__ __forceinline__ void signal(arriving how, site where) {
    namespace state = layout::barrier;
    const bool drops = how == arriving::to_drop;
    if (nth_ == 1) {
      join(where);
      if (detail::watching && rank_ == 0 && type_ == layout::kind::grid_barrier && how == arriving::to_wait)
        detail::note_barrier_use(core_.watched_by(), members_.count, where);
    }
    // A drop is noted before the arrival, since reductions read that note. Other arrivals are noted only for the
    // watchdog, so that is done afterwards, while the block would be waiting anyway.
    if (drops) {
      note_arrival(true);
      detail::store(core_.words() + state::has_had_drops, 1);
    }
    // A member that does not wait may let the launch end with this round open, so it notes the round for the next
    // launch. It does so before its arrival, so that the note cannot overwrite that of a later round. The fence makes
    // the effects of `rejoin` visible to whoever reads the note.
    if (how != arriving::to_wait) {
      namespace note = state::unattended_in;
      if (nth_ == 1) detail::fence();
      detail::store(core_.words() + state::unattended,
                    note::round::put(round()) | note::is_set::one | note::launch::put(detail::grid_id()));
    }
    counter().arrive(round(), drops);
    if (detail::watching && !drops) note_arrival(false);
    note_line(where);
    core_.self().progress(nth_);
  }

  // Arrives, for a member that goes on to wait. Returns the cycle of its first poll.
  __device__ __forceinline__ unsigned signal_to_wait(site where) {
    if (__builtin_expect(quick_weight_ == 0, 0)) {
      signal(arriving::to_wait, where);
      quick_weight_ = counter().quick_weight();
      return detail::cycles();
    }
    const unsigned first_poll = counter().arrive_quickly(quick_weight_);
    if (detail::watching) note_arrival(false);
    note_line(where);
    core_.self().progress(nth_);
    return first_poll;
  }

  // The fast path of the wait. False if the round takes long, and at once if the polled word shows a drop.
  [[nodiscard]] __device__ __forceinline__ bool ends_soon(unsigned first_poll) const {
    const auto has_ended = [&](layout::word seen) { return layout::barrier::round::get(seen) != round(); };
    const unsigned polled = counter().polled();
    detail::linger(first_poll);
    return core_.comes_soon(has_ended, layout::barrier::gone::mask, polled);
  }

  __device__ __forceinline__ bool await(site where) {
    detail::need what = core_.needing(type_, where);
    what.wanted = nth_;
    what.first = members_.first;
    what.count = members_.count;
    what.stride = members_.stride;
    return core_.wait_for_word(
        what, [&](layout::word seen) { return counter().has_ended(round(), seen); }, counter().polled());
  }

  detail::primitive core_;
  layout::kind type_;
  blocks members_;
  unsigned rank_;
  unsigned capacity_;
  unsigned first_round_;
  unsigned nth_ = 0;
  unsigned quick_weight_ = 0;  // not zero once this thread has arrived through `signal`, and may now skip that
  bool pending_ = false;
  bool is_user_ = false;  // this thread has counted its block among the users
};

}  // namespace warpdog
