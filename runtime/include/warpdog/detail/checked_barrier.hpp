// A block barrier that notices when its threads have come from different lines, and then holds them for the watchdog.
#pragma once

#include <warpdog/detail/wait.hpp>

namespace warpdog::detail {

// Compares the source lines of a block's threads, bit by bit with barrier votes, so that it needs no shared memory.
// Zero if all are equal. Otherwise a key, the same in all threads, for this set of lines.
__device__ __forceinline__ word compare_places(word place) {
  word some = 0, all = 0;
#pragma unroll 1
  for (word bit = 1; bit != 0; bit *= 2) {
    if (sync_count((place & bit) != 0) != 0) some |= bit;
    if (sync_count((place & bit) == 0) == 0) all |= bit;
  }
  return some == all ? 0 : layout::mix(layout::mix(0, some), all) | 1;
}

// Whether the watchdog lets this divergence go on, as it does when it is suppressed or only to be reported.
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

// All threads of the block call this. If they have come from different lines, they wait for the watchdog. True if it
// has cancelled that wait. It is not inlined, and takes one reference, so that it costs the caller few registers.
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

// A block barrier with a cheap first check. Every thread writes its source line to the block's slot, and reads the slot
// back after the barrier. If the lines differ, some thread reads another's. Another block that hashes to the same slot
// has that effect too, so `compare_places` has the last word.
__device__ __forceinline__ meeting meet(word place, bool vote) {
  constexpr unsigned slot_count = 8192;
  static word slots[slot_count];
  const auto launch = static_cast<unsigned>(grid_id());
  word* slot = slots + (launch * layout::slot_stride + block_index()) % slot_count;
  // Tagged with the launch and the block, so that another block's write cannot pass for this one's and hide a mismatch.
  constexpr unsigned block_tag_bits = 20;
  const word mine = place ^ word { (launch << block_tag_bits) + block_index() } << 32;
  store_in_block(slot, mine);
  const unsigned votes = sync_count(vote);
  return {votes, sync_count(load_in_block(slot) != mine) != 0};
}

// PTX lets the lanes of one warp meet at different barrier instructions, but with CUDA 13.0 the result then lands in
// the wrong register for some of them. So a diverged warp reconverges in this function, which has just one.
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
      __builtin_expect(active_lanes() == all_lanes, 1) ? meet(place, vote) : gather_and_meet(place, vote);
  if (__builtin_expect(!met.places_may_differ, 1)) return {met.votes, false};

  suspicion of{in, {layout::kind::block_barrier, where, false}, recoverable};
  of.what.name = function;
  return {met.votes, hold_if_diverged(of)};
}

}  // namespace warpdog::detail
