// What all primitives share: acting for a thread or for a block, waiting, being cancelled, keeping a history.
#pragma once

#include <warpdog/block.hpp>
#include <warpdog/detail/sync_usage.hpp>

namespace warpdog::detail {

// About how many turns it takes to serve `waiters`, at least one, `at_once`.
__device__ __forceinline__ unsigned turns_for(unsigned waiters, unsigned at_once) {
  return ((waiters - 1) >> (31 - __clz(static_cast<int>(at_once | 1)))) + 1;
}

// Sleeps for less than it takes `ahead` hand-overs, so that a long queue leaves the polled word to its head.
__device__ __forceinline__ void back_off(unsigned ahead) {
  if (ahead > 8) __nanosleep(ahead < 256 ? ahead * 64 : 16'384);
}

class primitive {
 public:
  __device__ __forceinline__ primitive(block& self, word* words, scope who)
      : self_(self), words_(words), whole_block_(who == scope::block) {}

  primitive(const primitive&) = delete;
  primitive& operator=(const primitive&) = delete;

  [[nodiscard]] __device__ block& self() const { return self_; }
  [[nodiscard]] __device__ word* words() const { return words_; }

  [[nodiscard]] __device__ word actor() const {
    if (!watching) return 0;
    return actor_of(self_.watch_, whole_block_ ? layout::actor::whole_block : own_thread() + 1);
  }

  // Where __syncthreads() is checked, so are the barriers in here.
  __device__ __forceinline__ void check([[maybe_unused]] site where) const {
#ifdef WARPDOG_CHECK_SYNCTHREADS
    self_.sync(where);
#endif
  }

  // Starts an operation. True in the thread that does the work; what the others wrote comes before what it does.
  [[nodiscard]] __device__ __forceinline__ bool enter(site where) const {
    if (!whole_block_) return true;
    check(where);
    return choose_leader();
  }

  // The same as a block barrier, and quick as long as the last leader is there.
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

  // The first polls of a word, with nothing else on the way out. It gives up at any bit of `unusual`.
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
    // Trapping here and now leaves the callers nothing to check.
    return self_.recoverable_ ? passed : self_.settle(passed, what.where);
  }

  // Waits until `count_ahead` gives zero for word 0, and calls `note` by then. If the turns come `one_by_one`, it does
  // so as soon as only one is ahead, and then has nothing to do but see that the word `is_due`, poison and all. If the
  // one ahead takes long, it calls `note` again.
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

  // After any write that the watchdog must see before it sees this thread's exit.
  __device__ __forceinline__ void signalled() { self_.signalled_ = true; }

  // Counts as progress. `who` is actor(), which takes long enough to be worth working out before a wait.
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

  [[nodiscard]] __device__ bool may_be_cancelled() const { return self_.recoverable_; }
  [[nodiscard]] __device__ const watch& watched_by() const { return self_.watch_; }
  [[nodiscard]] __device__ word*& held() const { return self_.held_; }

  __device__ __forceinline__ void refuse() { self_.refused_by_ = words_; }
  __device__ __forceinline__ word* take_refusal() {
    word* by = self_.refused_by_;
    self_.refused_by_ = nullptr;
    return by;
  }

 private:
  // Polls for as long as the queue moves, until at most `most` are ahead.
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
  word* words_;
  bool whole_block_;
};

}  // namespace warpdog::detail
