// A block barrier that notices when its threads have come from different lines, and then holds them for the watchdog.
#pragma once

#include <warpdog/detail/wait.hpp>

namespace warpdog::detail {

// Zero if all threads pass the same place. Otherwise a key, the same in all threads, for this set of places.
__device__ __forceinline__ word compare_places(word place) {
  word some = 0, all = 0;
#pragma unroll 1
  for (word bit = 1; bit != 0; bit *= 2) {
    if (sync_count((place & bit) != 0) != 0) some |= bit;
    if (sync_count((place & bit) == 0) == 0) all |= bit;
  }
  return some == all ? 0 : layout::mix(layout::mix(0, some), all) | 1;
}

__device__ __forceinline__ bool is_dismissed(const watch& in, word key) {
#pragma unroll 1
  for (unsigned i = 0; i < layout::hub::max_dismissed; ++i) {
    const word dismissed = load(in.hub + layout::hub::dismissed + i);
    if (dismissed == key) return true;
    if (dismissed == 0) break;
  }
  return false;
}

struct suspicion {
  watch in;
  need what;
  bool recoverable;
};

// All threads of the block call this. True if they were held, and then cancelled. Its argument stays in memory, to
// spare registers.
inline __device__ __attribute__((noinline)) bool hold_if_diverged(suspicion& of) {
  __syncwarp();
  of.what.wanted = compare_places(place_of(of.what.where));
  if (of.what.wanted == 0) return false;
  if (of.in.board == nullptr) __trap();
  const bool dismissed = poll(of.in, of.what, of.recoverable, [&] { return is_dismissed(of.in, of.what.wanted); });
  return sync_count(!dismissed) != 0;
}

struct meeting {
  unsigned votes;
  bool places_may_differ;
};

// Every thread writes its place to the block's slot, and reads back what remained. If the places differ, some thread
// sees another's. So it does if another block shares the slot.
__device__ __forceinline__ meeting meet(word place, bool vote) {
  constexpr unsigned slot_count = 8192;
  static word slots[slot_count];
  const auto launch = static_cast<unsigned>(grid_id());
  word* slot = slots + (launch * 2731 + block_index()) % slot_count;
  const word mine = place ^ word { (launch << 20) + block_index() } << 32;
  store_in_block(slot, mine);
  const unsigned votes = sync_count(vote);
  return {votes, sync_count(load_in_block(slot) != mine) != 0};
}

// PTX lets the lanes of one warp meet at different barrier instructions, but with CUDA 13.0 the result then lands in
// the wrong register for some of them. So a warp that is not whole meets at one instruction, in a function.
inline __device__ __attribute__((noinline)) meeting gather_and_meet(word place, bool vote) {
  __syncwarp();
  return meet(place, vote);
}

struct barrier_result {
  unsigned votes;
  bool cancelled;  // the same in all threads
};

__device__ __forceinline__ barrier_result checked_barrier(const watch& in, bool recoverable, bool vote, site where,
                                                          const char* function) {
  if (!watching) return {sync_count(vote), false};
  const word place = place_of(where);
  const meeting met =
      __builtin_expect(__activemask() == all_lanes, 1) ? meet(place, vote) : gather_and_meet(place, vote);
  if (__builtin_expect(!met.places_may_differ, 1)) return {met.votes, false};

  suspicion of{in, {layout::kind::block_barrier, where, false}, recoverable};
  of.what.name = function;
  return {met.votes, hold_if_diverged(of)};
}

}  // namespace warpdog::detail
