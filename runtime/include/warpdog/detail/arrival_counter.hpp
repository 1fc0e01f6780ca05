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

  // The number of this launch's first round. Every thread of every member reads the same, since no round can end
  // before its own block has arrived. A round that an earlier launch has left open is skipped.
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

  // Clears the drops and the unfinished round that an earlier launch may have left in the counters. Every member calls
  // it before its first arrival.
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

  // Counts this member in, with release order. With `drops`, later rounds no longer wait for it.
  __device__ __forceinline__ void arrive(unsigned round, bool drops) const {
    fence();
    if (is_sharded_) return arrive_at_shard(round, drops);
    count_in(words_, rank_, members_, drops);
  }

  // What this member may pass to `arrive_quickly` from now on; zero if it may not call that.
  [[nodiscard]] __device__ __forceinline__ unsigned quick_weight() const {
    return is_sharded_ || members_ > most_quick_members ? 0 : weight(rank_, members_);
  }

  // Arrives with an atomic that returns nothing, which saves a round trip; the caller must go on to wait. Returns the
  // cycle of its first poll: additions to one word are done one after the other, and earlier polls would delay them.
  [[nodiscard]] __device__ __forceinline__ unsigned arrive_quickly(unsigned weight) const {
    // `weight >> 31` is a zero that nvcc cannot see through, so that it does not turn the atomic into a warp-wide one.
    increase_release(words_ + (weight >> 31), weight * layout::barrier::arrived::one);
    return cycles() + (members_ <= small_grid_members
                           ? small_grid_delay_cycles + members_
                           : large_grid_delay_cycles + members_ * large_grid_cycles_per_32_members / 32);
  }

  // Whether `seen`, a value of the polled word, is past `round`. If not, it helps to end a round that has had drops.
  [[nodiscard]] __device__ __forceinline__ bool has_ended(unsigned round, word seen) const {
    if (layout::barrier::round::get(seen) != round) return true;
    carry(words_, seen);
    return false;
  }

 private:
  // The time from an arrival to the first poll, tuned on an H100. A small grid waits a fixed time and one cycle for
  // each member; a larger one waits a longer fixed time, and 19 cycles for every 32 members.
  static constexpr unsigned small_grid_members = 200, small_grid_delay_cycles = 100;
  static constexpr unsigned large_grid_delay_cycles = 420, large_grid_cycles_per_32_members = 19;
  // The same time in a sharded barrier, tuned on an H100.
  static constexpr unsigned sharded_delay_cycles = 850;
  // A barrier with more members than this is unsharded only if they cannot all be resident, so it is going to hang. It
  // takes the slow path, whose delay does not grow with the grid.
  static constexpr unsigned most_quick_members = 2048;

  [[nodiscard]] __device__ unsigned own_rank() const { return opaque(rank_); }
  [[nodiscard]] __device__ word* shard() const {
    return words_ + layout::barrier::shard(own_rank() % layout::barrier::shards);
  }

  // What a party adds to a counter. The weights of all parties sum to `full`, so the last addition carries into the
  // round, and nobody has to reset the count.
  __device__ static unsigned weight(unsigned party, unsigned parties) {
    return party == 0 && parties <= layout::barrier::full ? layout::barrier::full - (parties - 1) : 1;
  }

  // Brings a counter to `round`, and forgets the drops of earlier launches. True if it was in another round.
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

  // Without drops, the last addition overflows into the round by itself. With drops their weight is missing, so
  // whoever sees that all others have arrived adds it. The compare-and-swap lets only one of them succeed.
  __device__ __forceinline__ static void carry(word* counter, word count) {
    namespace state = layout::barrier;
    if (__builtin_expect(state::gone::get(count) != 0, 0) && is_complete(count))
      replace(counter, count, count + state::gone::get(count) * state::arrived::one - (count & state::dropping::mask));
  }

  // `count_in` adds a party's weight to a counter. To the party that completes the count, it returns the total weight
  // of those that have dropped; to any other, `incomplete`.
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
    // Only the last member of a shard goes on, to count it in word 0. The others' polls would delay that.
    if (gone == incomplete) return linger(cycles() + sharded_delay_cycles);
    fence();
    if (gone != state::full) {
      add_to_mirrors(weight(index, state::shards));
    } else {
      // The whole shard has dropped. A mirror may have let it into this round while word 0 is still in the last one,
      // and a drop that is added there too early would count for both rounds.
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
