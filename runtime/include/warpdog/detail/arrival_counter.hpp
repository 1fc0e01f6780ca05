// The counting behind a grid barrier, as one member sees it. <warpdog/layout/objects.hpp> describes the counters.
#pragma once

#include <warpdog/detail/thread.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

class arrival_counter {
 public:
  __device__ __forceinline__ arrival_counter(word* words, unsigned rank, unsigned members, unsigned capacity)
      : words_(words),
        rank_(rank),
        members_(members),
        is_sharded_(layout::barrier::is_sharded(members, capacity, on_cpu_executor)) {}

  // No round can end before this block arrives, so every thread of every member gets the same. A round that an
  // earlier launch has left open is skipped.
  __device__ __forceinline__ static unsigned first_round(const word* words) {
    namespace note = layout::barrier::unattended_in;
    const word left = load_acquire(words + layout::barrier::unattended);
    const unsigned current = layout::barrier::round::get(load(words));
    const bool abandoned = note::is_set::get(left) != 0 && note::round::get(left) == current &&
                           note::launch::get(left) != static_cast<unsigned>(grid_id());
    return abandoned ? current + 1 : current;
  }

  // The offset of the word whose round this member waits on.
  [[nodiscard]] __device__ __forceinline__ unsigned polled() const {
    return layout::barrier::mirror(is_sharded_ ? own_rank() / layout::barrier::shards % layout::barrier::mirrors : 0);
  }

  // Clears away what an earlier launch has left. Every member does so before its first arrival.
  __device__ __forceinline__ void rejoin(unsigned round) const {
    const bool was_behind = renew(words_ + polled(), round);
    if (is_sharded_) {
      renew(shard(), round);
      renew(words_, round);
      if ((load(words_) & layout::poison) != 0) set_bits(words_ + polled(), layout::poison);
    } else if (was_behind) {
#pragma unroll 1
      for (unsigned at = layout::table; at < layout::barrier::arrivals; at += layout::barrier::spacing)
        store(opaque(words_) + at, 0);
    }
  }

  // Has release order.
  __device__ __forceinline__ void arrive(unsigned round, bool drops) const {
    fence();
    if (is_sharded_) return arrive_at_shard(round, drops);
    count_in(words_, rank_, members_, drops);
  }

  // What this member may pass to `arrive_quickly` from now on; zero if it may not call that.
  [[nodiscard]] __device__ __forceinline__ unsigned quick_weight() const {
    return is_sharded_ || members_ > 2048 ? 0 : weight(rank_, members_);
  }

  // An arrival that does not wait for its answer, by a member that goes on to wait. Returns when it should first poll,
  // in cycles: additions to one word follow each other by a cycle or more, and every poll would delay them. The figures
  // are the best on an H100.
  [[nodiscard]] __device__ __forceinline__ unsigned arrive_quickly(unsigned weight) const {
    // The address is word 0's, but does not look it; see `for_one_lane`.
    increase_release(words_ + (weight >> 31), weight * layout::barrier::arrived::one);
    return cycles() + (members_ <= 200 ? 100 + members_ : 420 + members_ * 19 / 32);
  }

  [[nodiscard]] __device__ __forceinline__ bool has_ended(unsigned round, word seen) const {
    if (layout::barrier::round::get(seen) != round) return true;
    carry(words_, seen);
    return false;
  }

 private:
  [[nodiscard]] __device__ unsigned own_rank() const { return opaque(rank_); }
  [[nodiscard]] __device__ word* shard() const {
    return words_ + layout::barrier::shard(own_rank() % layout::barrier::shards);
  }

  __device__ static unsigned weight(unsigned party, unsigned parties) {
    return party == 0 && parties <= layout::barrier::full ? layout::barrier::full - (parties - 1) : 1;
  }

  // True if it was in another round.
  __device__ __forceinline__ static bool renew(word* counter, unsigned round) {
    namespace state = layout::barrier;
    const word seen = load(counter);
    const bool is_behind = state::round::get(seen) != round;
    if (is_behind || (state::gone::get(seen) != 0 && state::dropping::get(seen) == 0))
      replace(counter, seen,
              is_behind ? state::round::put(round) | (seen & layout::poison) : seen & ~state::gone::mask);
    return is_behind;
  }

  __device__ static bool is_complete(word count) {
    return layout::barrier::arrived::get(count) + layout::barrier::gone::get(count) == layout::barrier::full;
  }

  // Without drops, the last addition ends the round. With them, anybody who sees the count complete does.
  __device__ __forceinline__ static void carry(word* counter, word count) {
    namespace state = layout::barrier;
    if (__builtin_expect(state::gone::get(count) != 0, 0) && is_complete(count))
      replace(counter, count, count + state::gone::get(count) * state::arrived::one - (count & state::dropping::mask));
  }

  // For the party that completes the count, the weight that has dropped; for any other, `incomplete`.
  static constexpr unsigned incomplete = ~0U;
  __device__ __forceinline__ static unsigned count_in(word* counter, unsigned party, unsigned parties, bool drops) {
    namespace state = layout::barrier;
    if (drops) set_bits(counter, state::dropping::one);
    const word amount = weight(party, parties) * (drops ? state::gone::one : state::arrived::one);
    const word before = add(counter, amount), after = before + amount;
    if (state::round::get(after) != state::round::get(before)) return 0;
    carry(counter, after);
    return is_complete(after) ? state::gone::get(after) : incomplete;
  }

  __device__ __forceinline__ void arrive_at_shard(unsigned round, bool drops) const {
    namespace state = layout::barrier;
    const unsigned index = own_rank() % state::shards, size = (members_ - index + state::shards - 1) / state::shards;
    const unsigned gone = count_in(shard(), own_rank() / state::shards, size, drops);
    // The last of a shard has another fence and addition to go, which early polls would only delay.
    if (gone == incomplete) return linger(cycles() + 850);
    fence();
    if (gone != state::full) {
      add_to_mirrors(weight(index, state::shards));
    } else {
      // The mirrors may have got ahead of word 0, where this weight would then count for the round before as well.
      for (unsigned polls = 1; state::round::get(load(words_)) != round; ++polls) relax(polls);
    }
    const unsigned shards_gone = count_in(words_, index, state::shards, gone == state::full);
    if (shards_gone == incomplete || shards_gone == 0) return;
    fence();
    add_to_mirrors(shards_gone);
  }

  __device__ __forceinline__ void add_to_mirrors(unsigned arrived) const {
    for (unsigned index = 1; index < layout::barrier::mirrors; ++index)
      increase(for_one_lane(words_) + layout::barrier::mirror(index), arrived * layout::barrier::arrived::one);
  }

  word* words_;
  unsigned rank_, members_;
  bool is_sharded_;
};

}  // namespace warpdog::detail
