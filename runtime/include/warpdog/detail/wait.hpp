// The one polling loop. A short wait only polls; one that has grown long also answers the watchdog's roll calls.
#pragma once

#include <warpdog/detail/courier.hpp>
#include <warpdog/handles.hpp>

namespace warpdog::detail {

constexpr word long_wait_ns = 2'000'000;

// What a waiter tells the watchdog about itself.
struct need {
  layout::kind type;
  site where;
  bool whole_block;  // the waiter's siblings stand at a barrier inside the primitive
  word* object = nullptr;
  word wanted = 0;
  unsigned first = 0, count = 0, stride = 0;
  const char* name = nullptr;
};

__device__ __forceinline__ word actor_of(const watch& in, unsigned thread_field) {
  namespace actor = layout::actor;
  return actor::launch::put(grid_id()) | actor::watch::put(in.index) | actor::block::put(block_index()) |
         actor::thread::put(thread_field);
}

// When the table is full, reports lack this string and say so.
__device__ __forceinline__ void publish_string(const watch& in, const char* text) {
  const word key = key_of(text);
#pragma unroll 1
  for (unsigned slot = 0; slot < layout::max_strings; ++slot) {
    word* claim = in.hub + layout::hub::string_keys + slot;
    word found = load(claim);
    if (found == 0) found = atomicCAS(claim, word{0}, key);
    if (found == key) return;
    if (found != 0) continue;
    layout::string& entry = in.board->strings[slot];
#pragma unroll 1
    for (unsigned i = 0; i + 1 < sizeof entry.text && text[i] != '\0'; ++i) entry.text[i] = text[i];
    __threadfence_system();
    store_to_board(&entry.key, key);
    return;
  }
}

__device__ __forceinline__ word pack(dim3 size) {
  return layout::reply::x::put(size.x) | layout::reply::y::put(size.y) | layout::reply::z::put(size.z);
}

__device__ __forceinline__ void answer_call(const watch& in, const need& what, bool recoverable, word call,
                                            word since) {
  namespace reply = layout::reply;
  // The watchdog takes an answer to mean that every signal that this thread sent before it is visible.
  __threadfence();
  const word likeness =
      layout::mix(layout::mix(since ^ call, place_of(what.where) ^ what.wanted), reinterpret_cast<word>(what.object)) ^
      what.first;
  const unsigned lanes = __match_any_sync(__activemask(), likeness);
  if (lane() != lowest(lanes)) return;

  const word position = atomicAdd(in.hub + layout::hub::answers_begun, word{1}) % layout::max_answers;
  word* next = &in.board->answers[position].call;
  word checksum = 0;
  const auto put = [&](word value) {
    store_to_board(next++, value);
    checksum = layout::mix(checksum, value);
  };
  put(call);
  put(actor_of(in, what.whole_block ? layout::actor::whole_block : warp() * warp_size + 1));
  put(place_of(what.where));
  put(reply::lanes::put(lanes) | reply::sm::put(sm_id()) | reply::type::put(static_cast<word>(what.type)) |
      reply::recoverable::put(recoverable));
  put(since);
  put(reinterpret_cast<word>(what.object));
  put(key_of(what.name));
  put(what.wanted);
  put(reply::first::put(what.first) | reply::count::put(what.count));
  put(reply::stride::put(what.stride) | reply::shared_bytes::put(dynamic_shared_bytes()) |
      reply::kernel::put(in.kernel));
  put(pack(gridDim));
  put(pack(blockDim));
  store_to_board(next, checksum);

  publish_string(in, what.where.file);
  if (what.name != nullptr) publish_string(in, what.name);
}

// Polls `ready` until it holds. Returns false if the watchdog has poisoned the watch instead. `what` is read anew
// for each answer, so `ready` may refine it.
template <class Ready>
__device__ __forceinline__ bool poll(const watch& in, const need& what, bool recoverable, Ready&& ready) {
  word since = 0;
  word call = 0;
  bool answer_due = false;
#pragma unroll 1
  for (unsigned polls = 1; !ready(); ++polls) {
    relax(polls);
    if (__builtin_expect(polls % polls_per_look != 0, 1)) continue;
    if ((load(in.ledger) & layout::poison) != 0) return false;
    if (since == 0) since = now();
    if (now() - since < long_wait_ns) continue;
    // A call is answered one look after it was seen, so `ready` has been false since the call was made.
    if (answer_due) answer_call(in, what, recoverable, call, since);
    visit_board(in.hub, in.board);
    const word latest = load_acquire(in.hub + layout::hub::call);
    answer_due = latest != call;
    call = latest;
  }
  return true;
}

}  // namespace warpdog::detail
