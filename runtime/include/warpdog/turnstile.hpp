#pragma once

#include <warpdog/resident_grid.hpp>

namespace warpdog {

// Who passes a turnstile in one lap: `members` of them, `width` at a time.
struct turns {
  unsigned members = 0;
  unsigned width = 1;

  __device__ static turns by_block() { return {block::count(), 1}; }
  __device__ static turns by_row() { return {block::count(), gridDim.x}; }
};

// Admits blocks in order, lap after lap. All threads of a block that have not returned make each call together. What
// a block wrote before it released is visible to those admitted after it. The waits return false only in a kernel
// that recovers.
class turnstile {
 public:
  __device__ __forceinline__ turnstile(block& self, ref<turnstile> shared, turns order = turns::by_block(),
                                       site where = site::here())
      : core_(self, shared, scope::block, where), order_(order) {}

  // This block's place in the order in which blocks got here. With it as the work index in place of blockIdx, all
  // who come earlier have started, so one lap is safe with any grid. Each block calls it exactly once in a launch.
  [[nodiscard]] __device__ __forceinline__ unsigned ticket(site where = site::here()) {
    const bool leader = core_.enter(where);
    unsigned drawn = 0;
    if (leader) {
      drawn = atomicInc(reinterpret_cast<unsigned*>(core_.words() + layout::tickets), order_.members - 1);
      sit(drawn, core_.actor(), layout::turnstile::stage::drawn);
    }
    return ticket_ = detail::broadcast(leader, drawn, order_.members - 1);
  }

  // Waits for the turn of this block's own index, of a ticket or any other index, or of a logical block. The first
  // form promises that every block passes for itself.
  __device__ __forceinline__ bool acquire(site where = site::here()) {
    return admit(block::index(), layout::turnstile::by_block, where);
  }
  __device__ __forceinline__ bool acquire(unsigned member, site where = site::here()) {
    return admit(member, member == ticket_ ? layout::turnstile::by_ticket : layout::turnstile::by_choice, where);
  }
  __device__ __forceinline__ bool acquire(logical_block member, site where = site::here()) {
    return admit(member.index, layout::turnstile::workers + member.workers, where);
  }

  // Passes the turn on, once the whole block has got here.
  __device__ __forceinline__ void release(site where = site::here()) {
    namespace state = layout::turnstile;
    if (!holding_ && core_.self().cancelled()) return;
    core_.require(holding_, layout::misuse::turn_not_held, where);
    holding_ = false;
    // Notes the lap of this turn, which cannot end before this block has released. Every thread keeps the number, since
    // any of them may be the leader at the next acquire.
    if (order_.width > 1) lap_ = state::lap::get(detail::load(core_.words())) & state::seat::lap::max;
    static_cast<void>(core_.enter_and_signal(where, [&] { pass_on(where); }));
  }

 private:
  static constexpr unsigned unknown = ~0U;

  __device__ __forceinline__ void pass_on(site where) {
    namespace state = layout::turnstile;
    constexpr layout::word one = state::passed::one;
    const layout::word next_lap = state::lap::one - order_.members * one;
    // With a width of 1 the order is fixed, so the last member can start the next lap in the same write.
    const bool is_last = order_.width == 1 && member_ + 1 == order_.members;
    const layout::word amount = is_last ? one + next_lap : one;
    layout::word before = state::lap::put(lap_) | state::passed::put(detail::opaque(member_));
    // A store is quicker, but could wipe out the poison of a recovery.
    if (order_.width == 1 && lap_ != unknown && !core_.may_be_cancelled()) {
      detail::store_release(core_.words(), before + amount);
    } else {
      before = detail::add_release(core_.words(), amount);
      if (!is_last && state::passed::get(before) + 1 == order_.members) detail::add(core_.words(), next_lap);
    }
    const layout::word who = core_.actor();
    sit(member_, who, state::stage::left, state::lap::get(before));
    core_.record(2 * detail::opaque(member_) + 1, layout::history::event::released, member_, who, where);
  }

  [[nodiscard]] __device__ layout::word* seat_of(unsigned member) const {
    return detail::opaque(core_.words()) + layout::table + layout::word{member % layout::turnstile::seats} * 2;
  }

  // How a seat names this block. `who` is its actor, which is zero if nothing is watched.
  __device__ static layout::word sitter(layout::word who) { return detail::watching ? who : detail::own_block(); }

  // The lap in which this block last passed as this member, maybe through another view. The block wrote the seat
  // itself, before the block barrier that starts this call.
  [[nodiscard]] __device__ __forceinline__ unsigned last_lap_as(unsigned member) const {
    namespace seat = layout::turnstile::seat;
    member = detail::opaque(member);
    if (detail::load(seat_of(member)) != sitter(core_.actor())) return unknown;
    const layout::word seen = detail::load(seat_of(member) + 1);
    const bool has_left = seat::member::get(seen) == member &&
                          seat::stage::get(seen) == static_cast<unsigned>(layout::turnstile::stage::left);
    return has_left ? seat::lap::get(seen) : unknown;
  }

  // Notes which block is this member and how far it has got, for the watchdog and for `last_lap_as`.
  __device__ __forceinline__ void sit(unsigned member, layout::word who, layout::turnstile::stage stage,
                                      unsigned lap = 0) {
    if (!detail::watching && order_.width == 1) return;
    namespace seat = layout::turnstile::seat;
    member = detail::opaque(member);
    detail::store(seat_of(member), sitter(who),
                  seat::member::put(member) | seat::lap::put(lap) | seat::stage::put(static_cast<layout::word>(stage)));
    core_.signalled();
  }

  __device__ __forceinline__ bool admit(unsigned member, unsigned mapping, site where) {
    namespace state = layout::turnstile;
    core_.require(member < order_.members && order_.width != 0, layout::misuse::no_such_turn, where);
    // A block that is back for its next lap may find its row still admitted for the last one, while slower blocks of
    // the row finish. It must then wait for the lap to change from `lap_`.
    if (order_.width > 1 && member > member_) lap_ = unknown;
    member_ = member;
    bool passed = true;
    if (core_.enter(where)) {
      if (const unsigned last = order_.width > 1 ? last_lap_as(member) : unknown; last != unknown) lap_ = last;
      detail::need what = core_.needing(layout::kind::turnstile, where);
      what.wanted = member;
      what.first = mapping;
      what.count = order_.members;
      what.stride = order_.width;
      const unsigned row = member - member % order_.width;
      const auto count_ahead = [&](layout::word seen) -> unsigned {
        const unsigned done = state::passed::get(seen);
        if (order_.width == 1) {
          lap_ = state::lap::get(seen);
          return done >= order_.members ? 2 : member - done + (done > member ? order_.members : 0);
        }
        if (done < row) return detail::turns_for(row - done, order_.width);
        const bool is_spent = (state::lap::get(seen) & state::seat::lap::max) == lap_;
        return done - row < order_.width && done < order_.members && !is_spent ? 0 : 1;
      };
      const auto is_due = [&](layout::word seen) {
        lap_ = state::lap::get(seen);
        return state::passed::get(seen) == member && (seen & layout::poison) == 0;
      };
      // The acquisition is noted early only with three or more members. With two, this member is next in the queue as
      // soon as its last turn is over, and the note of that release could overwrite the early one.
      passed = core_.queue_up(what, order_.width == 1 && order_.members > 2, count_ahead, is_due, [&] {
        const layout::word who = core_.actor();
        sit(member, who, state::stage::holding);
        core_.record(2 * detail::opaque(member), layout::history::event::acquired, detail::opaque(member), who, where);
      });
    }
    holding_ = core_.leave(passed, where);
    return holding_;
  }

  detail::primitive core_;
  turns order_;
  unsigned member_ = ~0U, ticket_ = ~0U;
  unsigned lap_ = unknown;
  bool holding_ = false;
};

}  // namespace warpdog
