// More than the tables hold.
#include "scenario.hpp"

__global__ void one_leaves(warpdog::watch watch, ref<warpdog::grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  if (blockIdx.x == 6 && broken) return;
  if (blockIdx.x == 6) work_ms(self, slow_ms);
  barrier.arrive_and_wait();  // root
}

void small_watch(bool broken) {
  const owner<warpdog::watch> watch(4);
  const owner<warpdog::grid_barrier> barrier("all");
  one_leaves<<<8, 32>>>(watch, barrier, broken);
  warpdog::synchronize();
}

// Two kernels that run at once must not share a watch, but one that is only slow must survive it.
void shared_watch(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barriers("all", {2});
  const stream one, other;
  one_leaves<<<8, 32, 0, one>>>(watch, barriers.get()[0], false);
  one_leaves<<<12, 32, 0, other>>>(watch, barriers.get()[1], false);
  check(cudaDeviceSynchronize());
}

// Each thread of an even block holds a lock, and the same thread of the next block wants it.
__global__ void lock_each(warpdog::watch watch, ref<warpdog::grid_barrier> shared, ref<warpdog::mutex> locks,
                          bool broken) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  warpdog::mutex lock(self, locks[blockIdx.x / 2 * blockDim.x + threadIdx.x]);
  const bool holder = blockIdx.x % 2 == 0;
  if (holder) lock.lock();
  barrier.arrive_and_wait();
  if (!holder) lock.lock();  // root
  if (holder && broken) return;
  if (holder) work_ms(self, 100);
  lock.unlock();
}

void many_locks(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barrier("all");
  const owner<warpdog::mutex> locks("lock", {1200});
  lock_each<<<8, 300>>>(watch, barrier, locks, broken);
  warpdog::synchronize();
}

void many_owners(bool /*broken*/) {
  std::vector<owner<warpdog::mutex>> locks;
  try {
    while (locks.size() < 2000) locks.emplace_back("lock");
  } catch (const warpdog::error& refused) {
    std::puts(refused.what());
  }
  expect_equal(locks.size(), 1023);
  locks.pop_back();
  locks.emplace_back("lock");
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"small_watch", small_watch},
                       {"shared_watch", shared_watch},
                       {"many_locks", many_locks},
                       {"many_owners", many_owners}});
}
