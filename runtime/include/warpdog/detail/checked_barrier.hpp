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

struct barrier_result {
  unsigned votes;
  bool cancelled;  // the same in all threads
};

__device__ __forceinline__ barrier_result checked_barrier(const watch& in, bool recoverable, bool vote, site where,
                                                          const char* function) {
  // Every thread writes its place to the block's slot, and reads back what remained. If the places differ, some
  // thread sees another's. So it does if another block shares the slot; the exact comparison tells which it was.
  constexpr unsigned slot_count = 8192;
  static word slots[slot_count];
  word* slot = slots + (grid_id() * 2731 + block_index()) % slot_count;
  const word mine = place_of(where) + layout::mix(0, grid_id() << 32 | block_index());
  store_in_block(slot, mine);
  const unsigned votes = sync_count(vote);
  if (__builtin_expect(sync_count(load_in_block(slot) != mine) == 0, 1)) return {votes, false};

  need what{layout::kind::block_barrier, where, false};
  what.wanted = compare_places(place_of(where));
  what.name = function;
  if (what.wanted == 0) return {votes, false};
  if (in.board == nullptr) fail("the threads of this block are at different __syncthreads()", where);
  const bool dismissed = poll(in, what, recoverable, [&] { return is_dismissed(in, what.wanted); });
  return {votes, sync_count(!dismissed) != 0};
}

}  // namespace warpdog::detail
