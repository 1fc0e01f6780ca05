// Records what a healthy kernel does that could hang with other timing or on a smaller GPU: the order in which it nests
// mutexes, and how many blocks its barriers need. Each fact is written to the board once.
#pragma once

#include <warpdog/detail/mutex_holder.hpp>
#include <warpdog/detail/wait.hpp>

namespace warpdog::detail {

// Adds `key` to the hub's hash set of recorded facts. If it is new, returns the next index of the board's table whose
// entries `counter` counts. Returns `size` or more if the fact is known, or the set or the table is full.
__device__ __forceinline__ unsigned claim_entry(word* hub, word key, unsigned counter, unsigned size) {
  constexpr unsigned probes = 16;
#pragma unroll 1
  for (unsigned i = 0; i < probes; ++i) {
    word* slot = hub + layout::hub::usage_keys + (static_cast<unsigned>(key >> 32) + i) % layout::hub::max_usage_keys;
    word found = load(slot);
    if (found == 0) found = replace(slot, 0, key);
    if (found == 0) return static_cast<unsigned>(add(hub + counter, 1));
    if (found == key) break;
  }
  return size;
}

// Copies the file's name to the board. That is quick if a roll call has done it already, so it is `unobserved`: the
// watchdog's timing must not change a schedule of the CPU executor.
__device__ __forceinline__ void publish_file(const watch& in, site where) {
  unobserved([&] {
    publish_string(in, opaque(where.file));
    return true;
  });
}

// Records that the caller has just taken the mutex `inner`, if the history of `outer` shows that it still holds that.
__device__ __forceinline__ void note_nesting(const watch& in, word actor, word* outer, word* inner, site where) {
  namespace history = layout::history;
  const word holder = holder_of(outer);
  if (outer == inner || (holder != actor && holder != (actor | layout::actor::thread::mask))) return;
  store(inner + layout::mutex::outer, reinterpret_cast<word>(outer));
  store(inner + layout::mutex::outer_for, serving(inner));
  const word gate = load(outer + layout::mutex::outer_for) == serving(outer) ? load(outer + layout::mutex::outer) : 0;
  const word key =
      layout::mix(layout::mix(layout::mix(1, gate), reinterpret_cast<word>(outer)), reinterpret_cast<word>(inner));
  const unsigned index = claim_entry(opaque(in.hub), key | 1, layout::hub::nestings, layout::max_nestings);
  if (index >= layout::max_nestings) return;
  layout::nesting& entry = opaque(in.board)->nestings[index];
  store_to_board(&entry.gate.address, gate);
  store_to_board(&entry.outer.address, reinterpret_cast<word>(outer));
  store_to_board(&entry.inner.address, reinterpret_cast<word>(inner));
  store_to_board(&entry.outer_where, load(acquisition_of(outer, serving(outer)) + history::where));
  store_to_board(&entry.where, place_of({opaque(where.file), where.line}));
  store_to_board(&entry.kernel, opaque(in.kernel));
  store_to_board(&entry.who, actor);
  publish_file(in, where);
}

// Records that a barrier needs this many blocks of the caller's kernel to be resident together.
__device__ __forceinline__ void note_barrier_use(const watch& in, unsigned members, site where) {
  namespace reply = layout::reply;
  const auto place = [&] { return place_of({opaque(where.file), where.line}); };
  const word key = layout::mix(layout::mix(place(), word{opaque(members)} << 32 | opaque(dynamic_shared_bytes())),
                               opaque(thread_count()));
  const unsigned index = claim_entry(opaque(in.hub), key | 1, layout::hub::barrier_uses, layout::max_barrier_uses);
  if (index >= layout::max_barrier_uses) return;
  layout::barrier_use& entry = opaque(in.board)->barrier_uses[index];
  store_to_board(&entry.where, place());
  store_to_board(&entry.grid, pack({opaque(gridDim.x), opaque(gridDim.y), opaque(gridDim.z)}));
  store_to_board(&entry.block, pack({opaque(blockDim.x), opaque(blockDim.y), opaque(blockDim.z)}));
  store_to_board(&entry.extras,
                 reply::shared_bytes::put(opaque(dynamic_shared_bytes())) | reply::kernel::put(opaque(in.kernel)));
  store_to_board(&entry.members, opaque(members));
  publish_file(in, where);
}

}  // namespace warpdog::detail
