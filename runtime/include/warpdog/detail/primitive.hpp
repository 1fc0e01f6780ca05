// What all primitives share: acting for a thread or for a block, waiting, being cancelled, keeping a history.
#pragma once

#include <warpdog/block.hpp>
#include <warpdog/detail/habits.hpp>

namespace warpdog::detail {

class primitive {
 public:
  __device__ __forceinline__ primitive(block& self, word* words, scope who)
      : self_(self), words_(words), whole_block_(who == scope::block) {}

  primitive(const primitive&) = delete;
  primitive& operator=(const primitive&) = delete;

  [[nodiscard]] __device__ block& self() const { return self_; }
  [[nodiscard]] __device__ word* words() const { return words_; }

  [[nodiscard]] __device__ word actor() const {
    return actor_of(self_.watch_, whole_block_ ? layout::actor::whole_block : own_thread() + 1);
  }

  // Starts an operation. True in the thread that does the work; what the others wrote comes before what it does.
  [[nodiscard]] __device__ __forceinline__ bool enter([[maybe_unused]] site where) const {
    if (!whole_block_) return true;
#ifdef WARPDOG_CHECK_SYNCTHREADS
    self_.sync(where);
#endif
    return sync_and_elect();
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

  // Waits until `ready` accepts word 0, which is read with acquire order. False if the wait was cancelled.
  template <class Ready>
  __device__ __forceinline__ bool wait_for_word(const need& what, Ready&& ready) {
    word seen = 0;
    const bool ended = wait(what, [&] {
      seen = load_acquire(words_);
      return (seen & layout::poison) != 0 || ready(seen);
    });
    if (!ended) set_bits(words_, layout::poison);
    return ended && (seen & layout::poison) == 0;
  }

  template <class Ready>
  __device__ __forceinline__ bool wait(const need& what, Ready&& ready) {
    const bool ended = poll(self_.watch_, what, self_.recoverable_, ready);
    self_.jitter();
    return ended;
  }

  // After any write that the watchdog must see before it sees this thread's exit.
  __device__ __forceinline__ void signalled() { self_.signalled_ = true; }

  // `when` only has to put the events in order.
  __device__ __forceinline__ void record(unsigned slot, layout::history::event type, unsigned number, site where,
                                         word when = now()) {
    namespace history = layout::history;
    word* entry = anew(words_) + history::start + word{slot % history::length} * history::entry_words;
    store(entry + history::who, actor());
    store(entry + history::where, place_of({anew(where.file), where.line}));
    store(entry + history::what, history::type::put(static_cast<word>(type)) | history::number::put(number));
    store(entry + history::when, when);
    signalled();
  }

  __device__ __forceinline__ void require(bool holds, layout::misuse otherwise, site where) const {
    if (__builtin_expect(!holds, 0)) fail(self_.watch_, otherwise, where);
  }

  [[nodiscard]] __device__ const watch& watched_by() const { return self_.watch_; }
  [[nodiscard]] __device__ word*& held() const { return self_.held_; }

  __device__ __forceinline__ void refuse() { self_.refused_by_ = words_; }
  __device__ __forceinline__ word* take_refusal() {
    word* by = self_.refused_by_;
    self_.refused_by_ = nullptr;
    return by;
  }

 private:
  block& self_;
  word* words_;
  bool whole_block_;
};

// Sleeps for less than it takes `ahead` hand-overs, so that a long queue leaves the polled word to its head.
__device__ __forceinline__ void back_off(word ahead) {
  if (ahead > 4) __nanosleep(ahead < 256 ? static_cast<unsigned>(ahead) * 64 : 16'384);
}

}  // namespace warpdog::detail
