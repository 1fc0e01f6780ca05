// The mutex, the semaphore and the turnstile. A step is one hand-over.
#include <cuda/atomic>
#include <cuda/semaphore>

#include <warpdog/warpdog.hpp>

#include "compare.hpp"

namespace bench {
namespace {

constexpr unsigned hand_overs = 8448, permits = 4, tile = 128;

using binary = cuda::binary_semaphore<cuda::thread_scope_device>;
using counting = cuda::counting_semaphore<cuda::thread_scope_device>;

struct section {
  unsigned* inside;
  unsigned* finished;  // blocks that never found too many inside
  unsigned most, turns;

  template <class Enter, class Leave>
  __device__ void contend(Enter enter, Leave leave) const {
#pragma unroll 1
    for (unsigned turn = 0; turn < turns; ++turn) {
      enter();
      if (atomicAdd(inside, 1U) >= most) atomicSub(finished, 1U);
      atomicSub(inside, 1U);
      leave();
    }
    atomicAdd(finished, 1U);
  }
};

template <class Semaphore>
__global__ void make(Semaphore* place, unsigned count) {
  new (place) Semaphore(count);
}

template <class Semaphore>
__global__ void hold_libcu(Semaphore* lock, section guarded) {
  guarded.contend([&] { lock->acquire(); }, [&] { lock->release(); });
}

__global__ void hold_mutex(warpdog::watch watch, warpdog::ref<warpdog::mutex> shared, section guarded) {
  warpdog::block self(watch);
  warpdog::mutex lock(self, shared);
  guarded.contend([&] { lock.lock(); }, [&] { lock.unlock(); });
}

__global__ void hold_permit(warpdog::watch watch, warpdog::ref<warpdog::counting_semaphore> shared, section guarded) {
  warpdog::block self(watch);
  warpdog::counting_semaphore pool(self, shared);
  guarded.contend([&] { pool.acquire(); }, [&] { pool.release(); });
}

// How far a word's part of the cache is from an SM makes a fifth of a hand-over, so a run tries several places.
constexpr unsigned places = 12, spread = 9, apart = 1088;

template <class At>
contender everywhere(At at) {
  contender all = at(0);
  all.run = [at] {
    for (unsigned place = 0; place < places; ++place) at(place).run();
  };
  return all;
}

template <class Semaphore>
void compare_lock(const char* name, const char* peer, unsigned most,
                  void (*kernel)(warpdog::watch, warpdog::ref<Semaphore>, section),
                  const warpdog::owner<Semaphore>& shared) {
  using theirs = std::conditional_t<std::is_same_v<Semaphore, warpdog::mutex>, binary, counting>;
  const warpdog::owner<warpdog::watch> watch;
  const support::device_array<unsigned> inside(places * apart), finished(1), memory(places * apart);
  const auto lock = [&](unsigned place) { return reinterpret_cast<theirs*>(memory.data() + place * apart); };
  for (unsigned place = 0; place < places; ++place) make<<<1, 1>>>(lock(place), most);
  for (const unsigned blocks : {1U, sm_count(), 8 * sm_count()}) {
    const unsigned turns = hand_overs / blocks;
    const auto guarded = [&](unsigned place) {
      return section{inside.data() + place * apart, finished.data(), most, turns};
    };
    const auto ours = [&](unsigned place) {
      return resident("warpdog", kernel, blocks, 1, watch.get(), shared.get()[place * spread], guarded(place));
    };
    const auto peers = [&](unsigned place) {
      return resident(peer, hold_libcu<theirs>, blocks, 1, lock(place), guarded(place));
    };
    compare({name, blocks, places * turns * blocks, [&] { return take(finished, places * blocks); }}, everywhere(ours),
            {everywhere(peers)});
  }
}

// As the slices of a split-K product add to one tile, but so that any other order gives another result.
__host__ __device__ unsigned fold_in(unsigned total, unsigned block) { return total * 3 + block; }

__global__ void pass_by_hand(unsigned* semaphore, unsigned* totals, unsigned laps) {
  const cuda::atomic_ref<unsigned, cuda::thread_scope_device> turn(*semaphore);
#pragma unroll 1
  for (unsigned lap = 0; lap < laps; ++lap) {
    while (threadIdx.x == 0 && turn.load(cuda::memory_order_acquire) != blockIdx.x) continue;
    __syncthreads();
    totals[threadIdx.x] = fold_in(totals[threadIdx.x], blockIdx.x);
    __syncthreads();
    if (threadIdx.x == 0) turn.store(blockIdx.x + 1 == gridDim.x ? 0 : blockIdx.x + 1, cuda::memory_order_release);
  }
}

__global__ void pass_turnstile(warpdog::watch watch, warpdog::ref<warpdog::turnstile> shared, unsigned* totals,
                               unsigned laps) {
  warpdog::block self(watch);
  warpdog::turnstile order(self, shared);
#pragma unroll 1
  for (unsigned lap = 0; lap < laps; ++lap) {
    order.acquire();
    totals[threadIdx.x] = fold_in(totals[threadIdx.x], blockIdx.x);
    order.release();
  }
}

}  // namespace

void locks() {
  compare_lock("mutex", "binary_semaphore", 1, hold_mutex, warpdog::owner<warpdog::mutex>("bench", {places * spread}));
  compare_lock(
      "semaphore", "counting_semaphore", permits, hold_permit,
      warpdog::owner<warpdog::counting_semaphore>("bench", permits, warpdog::released_by::anyone, {places * spread}));
}

void turnstiles() {
  const warpdog::owner<warpdog::watch> watch;
  const warpdog::owner<warpdog::turnstile> order("bench");
  const support::device_array<unsigned> semaphore(1), totals(tile);
  for (const unsigned blocks : {8U, sm_count()}) {
    const unsigned laps = hand_overs / blocks;
    unsigned expected = 0;
    for (unsigned step = 0; step < laps * blocks; ++step) expected = fold_in(expected, step % blocks);
    compare({"turnstile", blocks, laps * blocks, [&] { return take(totals, expected); }},
            resident("warpdog", pass_turnstile, blocks, tile, watch.get(), order.get(), totals.data(), laps),
            {resident("split-K semaphore", pass_by_hand, blocks, tile, semaphore.data(), totals.data(), laps)});
  }
}

}  // namespace bench
