#pragma once

#include <warpdog/detail/checked_barrier.hpp>
#include <warpdog/detail/recent_views.hpp>

namespace warpdog {

// Who makes a call: one thread by itself, or all threads of the block that have not returned, together.
enum class scope { thread, block };

// What a kernel's waits do under `--on-stall recover`: trap, or return false so that the kernel can return.
enum class on_stall { abort, recover };

// Blocks by linear index (x fastest): first, first + stride, and so on, `count` of them.
struct blocks {
  unsigned first = 0;
  unsigned count = 0;
  unsigned stride = 1;

  __device__ static blocks all() { return {0, detail::block_count(), 1}; }
  __device__ static blocks one(unsigned index) { return {index, 1, 1}; }
  // The blocks that share the caller's blockIdx.y and blockIdx.z.
  __device__ static blocks my_row() { return {detail::block_index() - blockIdx.x, gridDim.x, 1}; }
};

namespace detail {
class primitive;
}

// Marks this thread started, and exited when it goes out of scope. It belongs first in the kernel: a thread that
// returns before it does no harm, but the watchdog can then no longer prove that its block has exited.
class block {
 public:
  __device__ __forceinline__ explicit block(const watch& in, on_stall policy = on_stall::abort)
      : watch_(in),
        recoverable_(detail::watching && policy == on_stall::recover),
        last_beat_(detail::watching ? tick(detail::now()) : 0),
        leads_((threadIdx.x | threadIdx.y | threadIdx.z) == 0) {
    if (!detail::watching) return;
    jitter();
    count_in();
    if (detail::opaque(index()) % blocks_per_start_beat != 0 || !leads_) return;
    // Block 0 notes where the grid ends, so that the ledger can tell this launch from earlier ones of other sizes.
    if (index() == 0 && count() < in.capacity)
      detail::increase(reinterpret_cast<unsigned*>(record_of(count())),
                       static_cast<unsigned>(layout::ledger::ends::put(layout::ledger::stamp(detail::grid_id()))));
    // Blocks that end before their first heartbeat is due would otherwise make a large grid look silent.
    beat(index());
  }

  __device__ __forceinline__ ~block() {
    if (!detail::watching) return;
    // The watchdog must see this thread's signals before its exit, or it would blame it for not having sent them.
    if (signalled_) detail::fence();
    const unsigned leaving = detail::active_lanes();
    __syncwarp(leaving);
    const unsigned own = detail::own_block();
    if ((leaving & detail::lower_lanes()) == 0 && own < watch_.capacity)
      detail::increase(record_of(own), layout::word{0} - static_cast<unsigned>(__popc(leaving)));
  }

  block(const block&) = delete;
  block& operator=(const block&) = delete;

  // This block's linear index, and the number of blocks in the grid.
  __device__ static unsigned index() { return detail::block_index(); }
  __device__ static unsigned count() { return detail::block_count(); }

  // Sends a heartbeat, which tells the watchdog that this block is slow and not hung. Call it from any thread, as often
  // as you like, in work that may outlast the stall timeout.
  __device__ __forceinline__ void progress(unsigned step = 0) {
    if (detail::watching) progress(step, detail::now());
  }

  // A checked __syncthreads(). False, in all threads, if a wait of any of them has been cancelled.
  __device__ __forceinline__ bool sync(site where = site::here()) {
    const auto result = detail::checked_barrier(watch_, recoverable_, cancelled_, where, nullptr);
    return settle(result.votes == 0 && !result.cancelled, where);
  }

  // Whether a wait of this thread has been cancelled.
  [[nodiscard]] __device__ bool cancelled() const { return recoverable_ && cancelled_; }

 private:
  friend class detail::primitive;

  // One block in so many sends a heartbeat as it starts. Each is a write across PCIe.
  static constexpr unsigned blocks_per_start_beat = 1024;

  __device__ static unsigned tick(layout::word now) { return static_cast<unsigned>(now >> layout::beat::tick_shift); }

  __device__ __forceinline__ void progress(unsigned step, layout::word now) {
    if (__builtin_expect(tick(now) == last_beat_, 1)) return;
    last_beat_ = tick(now);
    beat(step);
  }

  [[nodiscard]] __device__ layout::word* record_of(unsigned of_block) const {
    return detail::for_one_lane(watch_.ledger + layout::ledger::records + of_block);
  }

  // The first of the lanes that are here together counts them all. Thread 0 is such a lane, and also marks the start.
  __device__ __forceinline__ void count_in() const {
    namespace ledger = layout::ledger;
    const unsigned entering = detail::active_lanes();
    if ((entering & detail::lower_lanes()) == 0 && index() < watch_.capacity) {
      const auto threads = static_cast<unsigned>(__popc(entering));
      layout::word amount = threads * (ledger::alive::one - ledger::absent::one);
      if (leads_)
        amount += ledger::absent::put(detail::thread_count()) + ledger::starts::put(ledger::stamp(detail::grid_id()));
      detail::increase(record_of(index()), amount);
    }
    // No lane may be counted out before it has been counted in.
    __syncwarp(entering);
  }

  // With WARPDOG_JITTER, about one call in five sleeps for 0.25 to 500 us, to bring out races. The random number is a
  // hash of the clock, since a generator's state would cost every kernel registers.
  __device__ __forceinline__ void jitter() const {
    if (!detail::watching || __builtin_expect(watch_.jitter == 0, 1)) return;
    constexpr unsigned golden_ratio = 0x9E3779B1U, random_bits = 6, sleep_lengths = 12, longest_sleep_ns = 1U << 19;
    const unsigned random = (detail::cycles() ^ detail::opaque(watch_.jitter)) * golden_ratio >> (32 - random_bits);
    if (random < sleep_lengths) __nanosleep(longest_sleep_ns >> random);
  }

  __device__ void beat(unsigned step) const {
    detail::store_to_board(
        &detail::opaque(watch_.board)->beats[layout::beat::slot(detail::opaque(watch_.index), detail::own_block())],
        layout::beat::tick::put(last_beat_) | layout::beat::step::put(step));
  }

  // Returns `passed`. A wait that has not passed was cancelled, which traps unless the kernel recovers.
  __device__ __forceinline__ bool settle(bool passed, site where) {
    if (passed) return true;
    if (!recoverable_) detail::fail(watch_, layout::misuse::poisoned, where);
    cancelled_ = true;
    return false;
  }

  watch watch_;
  bool recoverable_;
  unsigned last_beat_;
  bool leads_;  // whether this thread acts for the block: thread 0 or, once that has returned, the first that has not
  bool cancelled_ = false;
  bool signalled_ = false;
  layout::word* refused_by_ = nullptr;  // the lock or semaphore that this thread last tried in vain
  layout::word* held_ = nullptr;        // the mutex that it took last; stale if it has unlocked out of order
  detail::recent_views barriers_;
};

}  // namespace warpdog
