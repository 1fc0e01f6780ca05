// Mistakes with mutexes and semaphores, and their repairs.
#include "scenario.hpp"

using warpdog::counting_semaphore;
using warpdog::grid_barrier;
using warpdog::mutex;

struct shared_state {
  warpdog::watch watch;
  ref<mutex> locks;
  ref<counting_semaphore> permits;
  ref<grid_barrier> barrier;
  unsigned* count;
  bool broken;
};

struct fixture {
  explicit fixture(bool is_broken, warpdog::released_by who = warpdog::released_by::holders)
      : permits("permits", 2, who), broken(is_broken) {}

  [[nodiscard]] shared_state state() const { return {watch, locks, permits, barrier, count.data(), broken}; }

  void finish(unsigned expected) const {
    check(cudaDeviceSynchronize());
    expect_equal(count.to_host()[0], expected);
  }

  owner<warpdog::watch> watch;
  owner<mutex> locks{"lock", {2}};
  owner<counting_semaphore> permits;
  owner<grid_barrier> barrier{"all"};
  device_array<unsigned> count{3};
  bool broken;
};

constexpr unsigned blocks = 8, threads = 40;

// Runs a kernel in which each block counts once.
template <void (*Kernel)(shared_state)>
void one_launch(bool broken) {
  const fixture shared(broken);
  Kernel<<<blocks, threads>>>(shared.state());
  shared.finish(blocks);
}

// Thread 33 of block 3 is the first to hold the lock.
__global__ void thread_leaks(shared_state shared) {
  warpdog::block self(shared.watch);
  grid_barrier barrier(self, shared.barrier);
  mutex lock(self, shared.locks);
  const bool first = blockIdx.x == 3 && threadIdx.x == 33;
  if (first) lock.lock();
  barrier.arrive_and_wait();
  if (first && !shared.broken) lock.unlock();
  if (threadIdx.x != 0) return;
  const warpdog::lock_guard guard(lock);  // root
  ++*shared.count;
}

// Block 3 takes the lock before all others, and then does what `meanwhile` says before it lets go, if that is true.
template <class Meanwhile>
__device__ void after_block_3(shared_state shared, Meanwhile meanwhile) {
  warpdog::block self(shared.watch);
  grid_barrier barrier(self, shared.barrier);
  mutex lock(self, shared.locks, scope::block);
  if (blockIdx.x == 3) lock.lock();
  barrier.arrive_and_wait();
  if (blockIdx.x == 3) {
    if (!meanwhile(self, barrier, lock)) return;
    lock.unlock();
  }
  lock.lock();  // root
  if (threadIdx.x == 0) ++*shared.count;
  lock.unlock();
}

__global__ void block_leaks(shared_state shared) {
  after_block_3(shared, [&](auto& /*self*/, auto& /*barrier*/, auto& /*lock*/) { return !shared.broken; });
}

__global__ void holder_loops(shared_state shared) {
  after_block_3(shared, [&](auto& self, auto& /*barrier*/, auto& /*lock*/) {
    if (shared.broken) pause_us(for_ever_ms * 1000ULL);
    work_ms(self, slow_ms);
    return true;
  });
}

__global__ void locks_twice(shared_state shared) {
  after_block_3(shared, [&](auto& /*self*/, auto& /*barrier*/, auto& lock) {
    if (shared.broken) lock.lock();  // root
    return !shared.broken;
  });
}

__global__ void holds_across_barrier(shared_state shared) {
  after_block_3(shared, [&](auto& /*self*/, auto& barrier, auto& /*lock*/) {
    if (shared.broken) barrier.arrive_and_wait();  // root
    return true;
  });
}

__global__ void unlocks_twice(shared_state shared) {
  warpdog::block self(shared.watch);
  mutex lock(self, shared.locks, scope::block);
  if (blockIdx.x != 3) return;
  lock.lock();
  lock.unlock();
  lock.unlock();
}

// Blocks 1 and 6 hold one lock each when they meet.
__global__ void opposite_orders(shared_state shared) {
  warpdog::block self(shared.watch);
  grid_barrier barrier(self, shared.barrier);
  const bool reversed = blockIdx.x == 6, holds = reversed || blockIdx.x == 1;
  mutex outer(self, shared.locks[reversed ? 1 : 0], scope::block),
      inner(self, shared.locks[reversed ? 0 : 1], scope::block);
  if (holds) outer.lock();
  barrier.arrive_and_wait();
  if (!holds) outer.lock();
  if (reversed && !shared.broken) {
    outer.unlock();
    inner.lock();
    outer.lock();
  } else {
    inner.lock();  // root
  }
  if (threadIdx.x == 0) ++*shared.count;
  inner.unlock();
  outer.unlock();
}

// The holder stands at a plain block barrier, which its siblings cannot reach.
__global__ void holds_across_syncthreads(shared_state shared) {
  warpdog::block self(shared.watch);
  mutex lock(self, shared.locks);
  const bool holder = blockIdx.x == 3 && threadIdx.x == 0;
  if (holder) lock.lock();
  __syncthreads();
  if (holder && !shared.broken) lock.unlock();
  if (threadIdx.x == 32) {
    const warpdog::lock_guard guard(lock);  // root
    ++*shared.count;
  }
  __syncthreads();
  if (holder && shared.broken) lock.unlock();
}

__global__ void take_lock(shared_state shared, unsigned leaker) {
  warpdog::block self(shared.watch);
  mutex lock(self, shared.locks, scope::block);
  if (leaker < gridDim.x && blockIdx.x != leaker) return;
  lock.lock();  // root
  if (blockIdx.x != leaker) lock.unlock();
}

void earlier_launch(bool broken) {
  const fixture shared(broken);
  take_lock<<<blocks, threads>>>(shared.state(), broken ? 3 : blocks);
  take_lock<<<blocks, threads>>>(shared.state(), blocks);
}

// Holds one lock until the other kernel has come too, and then wants another.
__global__ void cross_kernels(warpdog::watch watch, shared_state shared, unsigned held, unsigned wanted,
                              unsigned hold_ms) {
  warpdog::block self(watch);
  mutex first(self, shared.locks[held], scope::block), second(self, shared.locks[wanted], scope::block);
  first.lock();
  if (threadIdx.x == 0) atomicAdd(shared.count, 1U);
  warpdog::wait_until(
      self, "both", [&] { return atomicAdd(shared.count, 0U) == 2; }, {}, scope::block);
  work_ms(self, hold_ms);
  if (!shared.broken) first.unlock();
  second.lock();  // root
  second.unlock();
}

void two_kernels(bool broken) {
  const fixture shared(broken);
  const owner<warpdog::watch> other_watch;
  const stream one, other;
  warpdog::launch(cross_kernels, {1, threads, 0, one}, shared.watch, shared.state(), 0U, 1U, 0U);
  warpdog::launch(cross_kernels, {1, threads, 0, other}, other_watch, shared.state(), 1U, 0U, broken ? 0 : slow_ms);
  shared.finish(2);
}

// Every thread takes the lock again and again, and so waits far longer than it holds.
__global__ void contend(shared_state shared) {
  warpdog::block self(shared.watch);
  mutex lock(self, shared.locks);
  counting_semaphore permits(self, shared.permits);
  for (unsigned i = 0; i < 2; ++i) {
    permits.acquire();
    atomicMax(shared.count + 2, atomicAdd(shared.count + 1, 1U) + 1);
    pause_us(200);
    atomicSub(shared.count + 1, 1U);
    permits.release();
    const warpdog::lock_guard guard(lock);
    const unsigned before = *shared.count;
    pause_us(1500);
    *shared.count = before + 1;
  }
}

void contention(bool /*broken*/) {
  const fixture shared(false);
  contend<<<blocks, threads>>>(shared.state());
  shared.finish(2 * blocks * threads);
  expect_equal(shared.count.to_host()[2], 2);
}

// Blocks 2 and 5 take both permits first.
template <class Meanwhile>
__device__ void after_two_holders(shared_state shared, Meanwhile meanwhile) {
  warpdog::block self(shared.watch);
  grid_barrier barrier(self, shared.barrier);
  counting_semaphore permits(self, shared.permits, scope::block);
  const bool first = blockIdx.x == 2 || blockIdx.x == 5;
  if (first) permits.acquire();
  barrier.arrive_and_wait();
  if (!first) permits.acquire();  // root
  if (first && !meanwhile(self, permits)) return;
  if (threadIdx.x == 0) atomicAdd(shared.count, 1U);
  permits.release();
}

// One permit is enough for the others to finish, however slowly it comes back.
__global__ void permits_leak(shared_state shared) {
  after_two_holders(shared, [&](auto& self, auto& /*permits*/) {
    if (shared.broken) return false;
    if (blockIdx.x == 5) work_ms(self, slow_ms);
    if (blockIdx.x == 2 && threadIdx.x == 0) atomicAdd(shared.count, 1U);
    return blockIdx.x == 5;
  });
}

__global__ void second_permit(shared_state shared) {
  after_two_holders(shared, [&](auto& /*self*/, auto& permits) {
    if (!shared.broken) permits.release();
    return permits.acquire();  // root
  });
}

void undeclared_permits_leak(bool broken) {
  const fixture shared(broken, warpdog::released_by::anyone);
  permits_leak<<<blocks, threads>>>(shared.state());
  shared.finish(blocks);
}

// Four blocks queue for the lock, so it is never free when the fifth tries.
__global__ void try_in_a_loop(shared_state shared) {
  warpdog::block self(shared.watch);
  mutex lock(self, shared.locks);
  if (blockIdx.x < 4) {
    for (unsigned i = 0; i < slow_ms / 8; ++i) {
      const warpdog::lock_guard guard(lock);
      work_ms(self, 2);
    }
    return;
  }
  work_ms(self, 10);
  if (shared.broken)
    warpdog::wait_until(self, "my chance", [&] { return lock.try_lock(); });  // root
  else
    lock.lock();
  ++*shared.count;
  lock.unlock();
}

void overtaken(bool broken) {
  const fixture shared(broken);
  try_in_a_loop<<<5, 1>>>(shared.state());
  shared.finish(1);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"thread_leaks", one_launch<thread_leaks>},
                       {"block_leaks", one_launch<block_leaks>},
                       {"holder_loops", one_launch<holder_loops>},
                       {"locks_twice", one_launch<locks_twice>},
                       {"holds_across_barrier", one_launch<holds_across_barrier>},
                       {"opposite_orders", one_launch<opposite_orders>},
                       {"holds_across_syncthreads", one_launch<holds_across_syncthreads>},
                       {"earlier_launch", earlier_launch},
                       {"two_kernels", two_kernels},
                       {"contention", contention},
                       {"unlocks_twice", one_launch<unlocks_twice>},
                       {"permits_leak", one_launch<permits_leak>},
                       {"second_permit", one_launch<second_permit>},
                       {"undeclared_permits_leak", undeclared_permits_leak},
                       {"overtaken", overtaken}});
}
