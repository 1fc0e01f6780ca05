// Broken rules that trap at their line, each beside the nearest thing that is allowed.
#include "scenario.hpp"

using warpdog::counting_semaphore;
using warpdog::grid_barrier;
using warpdog::mutex;

template <class Owner, class = void>
constexpr bool gives_a_handle = false;
template <class Owner>
constexpr bool gives_a_handle<Owner, std::void_t<decltype(std::declval<Owner>().get())>> = true;

static_assert(gives_a_handle<owner<mutex>&> && gives_a_handle<const owner<warpdog::watch>&>);
static_assert(!gives_a_handle<owner<mutex>> && !gives_a_handle<owner<warpdog::watch>>);
static_assert(!std::is_convertible_v<owner<mutex>, ref<mutex>>);
static_assert(!std::is_convertible_v<owner<warpdog::watch>, warpdog::watch>);

struct shared_state {
  warpdog::watch watch;
  ref<mutex> locks;
  ref<counting_semaphore> permits;
  ref<grid_barrier> barriers;
  bool broken;
};

template <void (*Kernel)(shared_state)>
void one_launch(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<mutex> locks("lock", {4});
  const owner<counting_semaphore> permits("permits", 40, warpdog::released_by::holders);
  const owner<grid_barrier> barriers("barrier", {6});
  Kernel<<<4, 40>>>({watch, locks, permits, barriers, broken});
  warpdog::synchronize();
}

// Block 3 has had the lock, and block 1 has it now.
template <class Unlock, class Again>
__device__ void after_hand_over(shared_state shared, Unlock unlock, Again again) {
  warpdog::block self(shared.watch);
  grid_barrier barrier(self, shared.barriers);
  mutex lock(self, shared.locks, scope::block), other_view(self, shared.locks, scope::block);
  if (blockIdx.x == 3) {
    lock.lock();
    unlock(lock, other_view);
  }
  barrier.arrive_and_wait();
  if (blockIdx.x == 1) lock.lock();
  barrier.arrive_and_wait();
  if (blockIdx.x == 3 && shared.broken) again(lock);
  barrier.arrive_and_wait();
  if (blockIdx.x == 1) lock.unlock();
}

__global__ void unlocks_anothers(shared_state shared) {
  const auto again = [](mutex& lock) { lock.unlock(); };  // root
  after_hand_over(
      shared, [](mutex& lock, mutex& /*other_view*/) { lock.unlock(); }, again);
}

__global__ void unlocks_in_both_views(shared_state shared) {
  const auto again = [](mutex& lock) { lock.unlock(); };  // root
  after_hand_over(
      shared, [](mutex& /*lock*/, mutex& other_view) { other_view.unlock(); }, again);
}

// One thread may unlock for its block, but not for another thread.
__global__ void unlocks_a_siblings(shared_state shared) {
  warpdog::block self(shared.watch);
  if (blockIdx.x != 3) return;
  if (!shared.broken || threadIdx.x == 0)
    mutex(self, shared.locks, shared.broken ? scope::thread : scope::block).lock();
  __syncthreads();
  if (threadIdx.x == 33) mutex(self, shared.locks).unlock();  // root
}

// A helper may give the lock back and take it again, but only once for the block.
__global__ void unlocks_in_every_thread(shared_state shared) {
  warpdog::block self(shared.watch);
  mutex lock(self, shared.locks, scope::block);
  const warpdog::lock_guard guard(lock);
  mutex helpers(self, shared.locks, shared.broken && blockIdx.x == 3 ? scope::thread : scope::block);
  helpers.unlock();  // root
  if (shared.broken && blockIdx.x == 3) pause_us(1'000'000);
  mutex(self, shared.locks, scope::block).lock();
}

// Blocks 0 and 1 are a team, and so are 2 and 3. The second comes while the first is at work.
__global__ void rows_share(shared_state shared) {
  warpdog::block self(shared.watch);
  const unsigned team = blockIdx.x / 2;
  grid_barrier all(self, shared.barriers[2]), ours(self, shared.barriers[shared.broken ? 0 : team], {2 * team, 2});
  if (team == 0) ours.arrive_and_wait();
  all.arrive_and_wait();
  if (blockIdx.x == 2) pause_us(100'000);
  if (team == 1) ours.arrive_and_wait();  // root
  all.arrive_and_wait();
}

// Block 2 holds more permits than can be listed for one holder, but only if nothing is broken.
__global__ void releases_twice(shared_state shared) {
  warpdog::block self(shared.watch);
  counting_semaphore permits(self, shared.permits, scope::block);
  const unsigned count = blockIdx.x == 2 && !shared.broken ? 30 : 1;
  for (unsigned i = 0; i < count; ++i) permits.acquire();
  permits.release(count);
  if (blockIdx.x == 3 && shared.broken) permits.release();  // root
}

__global__ void past_the_array(shared_state shared) {
  warpdog::block self(shared.watch);
  mutex lock(self, shared.locks[shared.broken ? 1 : 0][blockIdx.x], scope::block);  // root
  const warpdog::lock_guard guard(lock);
}

__global__ void views_in_a_loop(shared_state shared) {
  warpdog::block self(shared.watch);
  for (unsigned step = 0; step < 6; ++step) {
    const unsigned which = shared.broken && blockIdx.x == 3 && step == 5 ? 3 : step;
    grid_barrier(self, shared.barriers[which]).arrive_and_wait();  // root
  }
}

// The kernel with the lower number is through its first round before the other comes, and then waits for that one.
__global__ void meet(warpdog::watch watch, ref<grid_barrier> shared, unsigned number, unsigned* stage) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  const auto reach = [&](unsigned wanted) {
    warpdog::wait_until(
        self, "stage", [&] { return atomicAdd(stage, 0U) >= wanted; }, {}, scope::block);
  };
  reach(number);
  if (number == 1 && blockIdx.x != 3) pause_us(100'000);
  barrier.arrive_and_wait();  // root
  atomicMax(stage, number + 1);
  reach(2);
}

void two_kernels(bool broken) {
  const owner<warpdog::watch> one_watch, other_watch;
  const owner<grid_barrier> barriers("barrier", {2});
  const device_array<unsigned> stage(1);
  const stream one, other;
  meet<<<4, 32, 0, one>>>(one_watch, barriers, 0, stage.data());
  meet<<<4, 32, 0, other>>>(other_watch, barriers.get()[broken ? 0 : 1], 1, stage.data());
  check(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"unlocks_anothers", one_launch<unlocks_anothers>},
                       {"unlocks_in_both_views", one_launch<unlocks_in_both_views>},
                       {"unlocks_a_siblings", one_launch<unlocks_a_siblings>},
                       {"unlocks_in_every_thread", one_launch<unlocks_in_every_thread>},
                       {"rows_share", one_launch<rows_share>},
                       {"releases_twice", one_launch<releases_twice>},
                       {"past_the_array", one_launch<past_the_array>},
                       {"views_in_a_loop", one_launch<views_in_a_loop>},
                       {"two_kernels", two_kernels}});
}
