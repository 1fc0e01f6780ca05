// What all primitives share: acting for a thread or for a block, waiting, being cancelled, keeping a history.
#pragma once

#include <warpdog/block.hpp>
#include <warpdog/detail/sync_usage.hpp>

namespace warpdog::detail {

// About how many hand-overs it takes to serve one or more `waiters`, if `at_once` are served together. It rounds
// `at_once` down to a power of two, since a division is slow.
__device__ __forceinline__ unsigned turns_for(unsigned waiters, unsigned at_once) {
  return ((waiters - 1) >> (31 - __clz(static_cast<int>(at_once | 1)))) + 1;
}

// Sleeps for less time than `ahead` hand-overs take, so that the polls of a long queue do not slow down those at its
// head. The figures were tuned on an H100.
__device__ __forceinline__ void back_off(unsigned ahead) {
  constexpr unsigned most_ahead_awake = 8, ns_per_hand_over = 64, longest_sleep_ns = 16'384;
  if (ahead > most_ahead_awake)
    __nanosleep(ahead < longest_sleep_ns / ns_per_hand_over ? ahead * ns_per_hand_over : longest_sleep_ns);
}

class primitive {
 public:
  // For a wait that has no object.
  __device__ __forceinline__ primitive(block& self, scope who) : self_(self), whole_block_(who == scope::block) {}

  template <class Primitive>
  __device__ __forceinline__ primitive(block& self, ref<Primitive> shared, scope who, site where)
      : self_(self), words_(shared.words), whole_block_(who == scope::block) {
    require(shared.count != 0, layout::misuse::no_such_primitive, where);
  }

  primitive(const primitive&) = delete;
  primitive& operator=(const primitive&) = delete;

  [[nodiscard]] __device__ block& self() const { return self_; }
  [[nodiscard]] __device__ word* words() const { return words_; }

  [[nodiscard]] __device__ word actor() const {
    if (!watching) return 0;
    return actor_of(self_.watch_, whole_block_ ? layout::actor::whole_block : own_thread() + 1);
  }

  // In a file that checks its __syncthreads(), checks that all threads of the block make this call from one line.
  __device__ __forceinline__ void check([[maybe_unused]] site where) const {
#ifdef WARPDOG_CHECK_SYNCTHREADS
    self_.sync(where);
#endif
  }

  // Starts an operation. True in the thread that is to do the work: the caller, or with scope::block the block's
  // leader, after a block barrier that orders the other threads' writes before that work.
  [[nodiscard]] __device__ __forceinline__ bool enter(site where) const {
    if (!whole_block_) return true;
    check(where);
    return choose_leader();
  }

  // A block barrier that is true in one thread. It elects a new leader, which is slow, only if the last has returned.
  [[nodiscard]] __device__ __forceinline__ bool choose_leader() const {
    if (__builtin_expect(!sync_any(self_.leads_), 0)) self_.leads_ = elect();
    return self_.leads_;
  }

  // Like `if (enter()) signal()` for a block, where other blocks wait for the signal. A barrier with a vote takes three
  // times as long as one without, so the leader signals first, and the block finds out afterwards if it has a leader.
  template <class Signal>
  [[nodiscard]] __device__ __forceinline__ bool enter_and_signal(site where, Signal signal) const {
    check(where);
    sync();
#pragma unroll 1
    for (;; self_.leads_ = elect()) {
      if (self_.leads_) signal();
      if (__builtin_expect(sync_any(self_.leads_), 1)) return self_.leads_;
    }
  }

  // Ends an operation that waited, and gives every thread the worker's outcome. The others pass true.
  __device__ __forceinline__ bool leave(bool passed, site where) {
    if (whole_block_ && self_.recoverable_) return self_.settle(!sync_any(!passed), where);
    self_.settle(passed, where);
    if (whole_block_) sync();
    return passed || !self_.recoverable_;
  }

  // Gives every thread the worker's result. The others pass false.
  [[nodiscard]] __device__ __forceinline__ bool share(bool result) const {
    return whole_block_ ? sync_any(result) : result;
  }

  [[nodiscard]] __device__ need needing(layout::kind type, site where) const {
    return {type, where, whole_block_, words_};
  }

  // The fast path of a wait: polls the word at `offset` a few times, without serving the watchdog. False if it has not
  // become `ready` by then, or shows poison or a bit of `unusual`; the caller then takes the slow path.
  template <class Ready>
  [[nodiscard]] __device__ __forceinline__ bool comes_soon(Ready&& ready, word unusual, unsigned offset) const {
    if (watching && self_.watch_.jitter != 0) return false;
#pragma unroll 1
    for (unsigned polls = 0; polls < quick_polls; ++polls) {
      const word seen = load_acquire(words_ + offset);
      const bool is_usual = (seen & (unusual | layout::poison)) == 0;
      if (ready(seen) && is_usual) return true;
      if (!is_usual) break;
    }
    return false;
  }

  // Waits until `ready` accepts the word at `offset`, which is read with acquire order. False if the wait was
  // cancelled.
  template <class Ready>
  __device__ __forceinline__ bool wait_for_word(const need& what, Ready&& ready, unsigned offset = 0) {
    word seen = 0;
    const bool ended = wait(what, [&] {
      seen = load_acquire(words_ + opaque(offset));
      return (seen & layout::poison) != 0 || ready(seen);
    });
    if (!ended) set_bits(words_, layout::poison);
    const bool passed = ended && (seen & layout::poison) == 0;
    // In a kernel that does not recover, this traps or returns true, so the compiler can drop the callers' checks.
    return self_.recoverable_ ? passed : self_.settle(passed, what.where);
  }

  // Waits in a queue until `count_ahead(word 0)` is zero. False if the wait was cancelled. `note` records the
  // acquisition for the watchdog. If turns come `one_by_one`, it is called early, while the caller is next in the
  // queue, to keep it off the path of the hand-over. The polls after that only test `is_due`, which must reject a
  // poisoned word. If they run out, the slow path calls `note` a second time.
  template <class Count, class Due, class Note>
  __device__ __forceinline__ bool queue_up(const need& what, bool one_by_one, Count count_ahead, Due is_due,
                                           Note note) {
    unsigned ahead = ~0U;
    if (__builtin_expect(draws_near(one_by_one ? 1 : 0, count_ahead, ahead), 1)) {
      note();
      if (!one_by_one || ahead == 0) return true;
#pragma unroll 1
      for (unsigned polls = 0; polls < quick_polls; ++polls)
        if (is_due(load_acquire(words_))) return true;
    }
    const bool passed = wait_for_word(what, [&](word seen) {
      ahead = count_ahead(seen);
      back_off(ahead);
      return ahead == 0;
    });
    if (passed) note();
    return passed;
  }

  template <class Ready>
  __device__ __forceinline__ bool wait(const need& what, Ready&& ready) {
    const bool ended = poll(self_.watch_, what, self_.recoverable_, ready);
    self_.jitter();
    return ended;
  }

  // Call it after any write that the watchdog must see before this thread's exit. That exit then gets a fence.
  __device__ __forceinline__ void signalled() { self_.signalled_ = true; }

  // Adds an event to the primitive's history, and counts as progress. `who` is actor(); it is a parameter so that the
  // caller can compute it before a wait, off the path of the hand-over.
  __device__ __forceinline__ void record(unsigned slot, layout::history::event type, unsigned number, word who,
                                         site where) {
    if (!watching) return;
    namespace history = layout::history;
    static_assert(history::where == history::who + 1 && history::when == history::what + 1);
    const word when = now();
    word* entry = opaque(words_) + history::start + word{slot % history::length} * history::entry_words;
    store(entry + history::who, who, place_of({opaque(where.file), where.line}));
    store(entry + history::what, history::type::put(static_cast<word>(type)) | history::number::put(number), when);
    self_.progress(number, when);
    signalled();
  }

  __device__ __forceinline__ void require(bool holds, layout::misuse otherwise, site where) const {
    if (__builtin_expect(!holds, 0)) fail(self_.watch_, otherwise, where);
  }

  __device__ __forceinline__ void require_first_view(site where) const {
    require(self_.barriers_.add(words_), layout::misuse::second_view, where);
  }

  [[nodiscard]] __device__ bool may_be_cancelled() const { return self_.recoverable_; }
  [[nodiscard]] __device__ const watch& watched_by() const { return self_.watch_; }
  [[nodiscard]] __device__ word*& held() const { return self_.held_; }

  // A failed try_lock or try_acquire is remembered, so that a wait_until around it can say which primitive it is after.
  __device__ __forceinline__ void refuse() { self_.refused_by_ = words_; }
  __device__ __forceinline__ word* take_refusal() {
    word* by = self_.refused_by_;
    self_.refused_by_ = nullptr;
    return by;
  }

 private:
  // Polls without serving the watchdog, until at most `most` are ahead. False if the queue stops moving or is poisoned.
  template <class Count>
  __device__ __forceinline__ bool draws_near(unsigned most, Count count_ahead, unsigned& ahead) const {
    if (watching && self_.watch_.jitter != 0) return false;
#pragma unroll 1
    for (unsigned polls = 0; polls < quick_polls;) {
      const word seen = load_acquire(words_);
      if ((seen & layout::poison) != 0) break;
      const unsigned before = ahead;
      ahead = count_ahead(seen);
      if (ahead <= most) return true;
      polls = ahead < before ? 0 : polls + 1;
      back_off(ahead);
    }
    return false;
  }

  block& self_;
  word* words_ = nullptr;
  bool whole_block_;
};

}  // namespace warpdog::detail
