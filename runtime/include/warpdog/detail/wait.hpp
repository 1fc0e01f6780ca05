// The watched polling loop. A short wait only polls; one that has grown long also answers the watchdog's roll calls.
#pragma once

#include <warpdog/detail/courier.hpp>
#include <warpdog/detail/misuse.hpp>

namespace warpdog::detail {

// A wait is long after this many steps of layout::moment, each of about a millisecond.
constexpr unsigned long_wait_moments = 2;

// What a waiter tells the watchdog about itself.
struct need {
  layout::kind type;
  site where;
  bool whole_block;  // the block's other threads wait for this one, at a block barrier inside the primitive
  word* object = nullptr;
  word wanted = 0;
  unsigned first = 0, count = 0, stride = 0;
  const char* name = nullptr;
};

__device__ __forceinline__ word actor_of(const watch& in, unsigned thread_field) {
  namespace actor = layout::actor;
  return actor::launch::put(grid_id()) | actor::watch::put(opaque(in.index)) | actor::block::put(own_block()) |
         actor::thread::put(thread_field);
}

// Copies a string literal to the board, unless it is there. When the table is full, reports lack it and say so.
__device__ __forceinline__ void publish_string(const watch& in, const char* text) {
  const word key = key_of(text);
#pragma unroll 1
  for (unsigned slot = 0; slot < layout::max_strings; ++slot) {
    word* claim = opaque(in.hub) + layout::hub::string_keys + slot;
    word found = load(claim);
    if (found == 0) found = replace(claim, 0, key);
    if (found == key) return;
    if (found != 0) continue;
    layout::string& entry = opaque(in.board)->strings[slot];
    copy_text(entry.text, sizeof entry.text, text);
    store_to_board(&entry.key, key);
    return;
  }
}

__device__ __forceinline__ word pack(uint3 size) {
  return layout::reply::x::put(size.x) | layout::reply::y::put(size.y) | layout::reply::z::put(size.z);
}

// Writes to the board what this thread waits for. Of the lanes of a warp that would say the same, only the first does.
__device__ __forceinline__ void answer_call(const watch& in, const need& what, bool recoverable, unsigned call,
                                            unsigned since) {
  namespace reply = layout::reply;
  // The watchdog takes an answer to mean that every signal that this thread sent before it is visible.
  __threadfence();
  const auto where = [&] { return place_of({opaque(what.where.file), what.where.line}); };
  const auto peers = [&] { return reply::first::put(opaque(what.first)) | reply::count::put(opaque(what.count)); };
  word likeness = opaque(layout::mix(word{since} << 32 | call, where()));
  likeness = opaque(layout::mix(likeness, reinterpret_cast<word>(opaque(what.object))));
  likeness = opaque(layout::mix(likeness, opaque(what.wanted)));
  const unsigned lanes = __match_any_sync(active_lanes(), likeness ^ peers());
  if (own_thread() % warp_size != lowest(lanes)) return;

  const auto position = static_cast<unsigned>(add(opaque(in.hub) + layout::hub::answers_begun, 1));
  word* next = &opaque(in.board)->answers[position % layout::max_answers].call;
  word checksum = 0;
  const auto put = [&](word value) {
    store_to_board(next++, value);
    checksum = opaque(layout::mix(checksum, value));
  };
  put(call);
  put(actor_of(in, what.whole_block ? layout::actor::whole_block : own_thread() / warp_size * warp_size + 1));
  put(where());
  put(reply::lanes::put(lanes) | reply::sm::put(sm_id()) | reply::type::put(static_cast<word>(what.type)) |
      reply::recoverable::put(recoverable));
  put(since);
  put(reinterpret_cast<word>(opaque(what.object)));
  put(key_of(opaque(what.name)));
  put(opaque(what.wanted));
  put(peers());
  put(reply::stride::put(opaque(what.stride)) | reply::shared_bytes::put(opaque(dynamic_shared_bytes())) |
      reply::kernel::put(opaque(in.kernel)));
  put(pack({opaque(gridDim.x), opaque(gridDim.y), opaque(gridDim.z)}));
  put(pack({opaque(blockDim.x), opaque(blockDim.y), opaque(blockDim.z)}));
  store_to_board(next, checksum);

  publish_string(in, opaque(what.where.file));
  if (what.name != nullptr) publish_string(in, opaque(what.name));
}

// Polls `ready` until it holds. Returns false if the watchdog has poisoned the watch instead. `what` is read again
// for each answer, so `ready` may refine it.
template <class Ready>
__device__ __forceinline__ bool poll(const watch& in, const need& what, bool recoverable, Ready&& ready) {
  if (!watching) {
    while (!ready()) continue;
    return true;
  }
  unsigned since = 0, call = 0;
  bool answer_due = false;
#pragma unroll 1
  for (unsigned polls = 1; !ready(); ++polls) {
    relax(polls);
    if (__builtin_expect(polls % polls_per_look != 0, 1)) continue;
    const bool goes_on = unobserved([&] {
      if ((load(opaque(in.ledger)) & layout::poison) != 0) return false;
      const unsigned moment = layout::moment::get(now());
      if (polls == polls_per_look && call == 0) since = moment;
      if (moment - since < long_wait_moments) return true;
      // A roll call is answered only on the next pass through here, so the answer means that `ready` was still false
      // after the call was made. The watchdog's proofs rest on that.
      if (answer_due) answer_call(in, what, recoverable, call, since);
      visit_board(opaque(in.hub), opaque(in.board));
      const auto latest = static_cast<unsigned>(load_acquire(opaque(in.hub) + layout::hub::call));
      answer_due = latest != call;
      call = latest;
      return true;
    });
    if (!goes_on) return false;
  }
  return unobserved([&] {
    if (__builtin_expect(call != 0, 0)) store_to_board(&opaque(in.board)->wait_ended, now());
    return true;
  });
}

}  // namespace warpdog::detail
