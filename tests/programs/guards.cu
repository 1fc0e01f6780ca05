// Kernels in which threads or whole blocks return before they make their warpdog::block.
#include "scenario.hpp"

using warpdog::grid_barrier;

constexpr unsigned blocks = 4, threads = 64, slow_block_ms = 100, nobody = ~0U;

// Only the threads from `first` to before `end` stay. Block 1 is slow, and the block `leaver` never arrives.
__global__ void meet(warpdog::watch watch, ref<grid_barrier> shared, unsigned first, unsigned end, unsigned leaver) {
  if (threadIdx.x < first || threadIdx.x >= end) return;
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  if (blockIdx.x == leaver || (blockIdx.x == 1 && threadIdx.x == first + 1)) return;
  if (blockIdx.x == 1) work_ms(self, slow_block_ms);
  barrier.arrive_and_wait();  // root
}

// What each launch leaves in the watch must not make a slow block of the next look exited.
void changing_guards(bool /*broken*/) {
  const owner<grid_barrier> barrier("all");
  for (const unsigned first : {1U, 40U}) {
    const owner<warpdog::watch> watch;
    meet<<<blocks, threads>>>(watch, barrier, first, threads, nobody);
    meet<<<blocks, threads>>>(watch, barrier, 0, threads, nobody);
    meet<<<blocks, threads>>>(watch, barrier, 0, first, nobody);
    meet<<<blocks, threads>>>(watch, barrier, first, threads, nobody);
  }
}

void guard_and_early_return(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  meet<<<blocks, threads>>>(watch, barrier, 1, threads, broken ? 2 : nobody);
}

// Thread 5 holds the lock for a while, and another kernel wants it meanwhile.
__global__ void hold(warpdog::watch watch, ref<warpdog::mutex> shared, unsigned first, unsigned* taken) {
  if (threadIdx.x < first) return;
  warpdog::block self(watch);
  warpdog::mutex lock(self, shared);
  if (threadIdx.x != 5) return;
  const warpdog::lock_guard guard(lock);
  atomicAdd(taken, 1U);
  work_ms(self, slow_block_ms);
}

__global__ void want(warpdog::watch watch, ref<warpdog::mutex> shared, unsigned* taken) {
  warpdog::block self(watch);
  warpdog::mutex lock(self, shared);
  warpdog::wait_until(self, "taken", [&] { return atomicAdd(taken, 0U) != 0; });
  const warpdog::lock_guard guard(lock);
}

void guarded_holder(bool /*broken*/) {
  const owner<warpdog::watch> one_watch, other_watch;
  const owner<warpdog::mutex> lock("lock");
  const device_array<unsigned> taken(1);
  const stream one, other;
  load(hold, want);
  hold<<<1, 6, 0, one>>>(one_watch, lock, 5, taken.data());
  want<<<1, 1, 0, other>>>(other_watch, lock, taken.data());
  check(cudaDeviceSynchronize());
}

__global__ void some_blocks(warpdog::watch watch, ref<grid_barrier> shared, unsigned members, unsigned absentee,
                            unsigned leaver) {
  if (blockIdx.x == absentee) return;
  warpdog::block self(watch);
  if (blockIdx.x == leaver) return;
  grid_barrier(self, shared, {0, members}).arrive_and_wait();  // root
}

void member_returns_first(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  warpdog::launch(some_blocks, {blocks, threads}, watch, barrier, blocks, broken ? 2 : nobody, nobody);
}

// The last block is no member, so that it returns first takes no proof away.
void spare_block(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  for (unsigned launch = 0; launch < 3; ++launch)
    some_blocks<<<blocks + 1, threads>>>(watch, barrier, blocks, blocks, broken && launch == 2 ? 1 : nobody);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"changing_guards", changing_guards},
                       {"guard_and_early_return", guard_and_early_return},
                       {"guarded_holder", guarded_holder},
                       {"member_returns_first", member_returns_first},
                       {"spare_block", spare_block}});
}
