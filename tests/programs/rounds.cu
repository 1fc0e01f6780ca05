// Blocks that take a round too many or too few at a grid barrier, and their repairs.
#include "scenario.hpp"

using warpdog::grid_barrier;
using kernel = void (*)(warpdog::watch, ref<grid_barrier>, bool);

constexpr unsigned steps = 300;

// The blocks return one by one, long after the odd one has begun to wait.
__global__ void once_more(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (unsigned step = 0; step < steps; ++step) {
    if (broken && blockIdx.x == 5 && step == 1) barrier.arrive_and_wait();  // root
    barrier.arrive_and_wait();
  }
  pause_us(20'000ULL * blockIdx.x);
}

__global__ void in_a_branch(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (unsigned step = 0; step < steps; ++step) {
    if (!broken || blockIdx.x % 4 == 2) barrier.arrive_and_wait();  // root
    barrier.wait(barrier.arrive());
  }
}

__global__ void one_more_step(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (unsigned step = broken && blockIdx.x == 3 ? 0 : 1; step < steps; ++step) barrier.arrive_and_wait();  // root
}

__global__ void once_less(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (unsigned step = 0; step < steps; ++step) {
    if (!broken || blockIdx.x != 5 || step != 1) barrier.arrive_and_wait();
    barrier.arrive_and_wait();  // root
  }
  pause_us(1000);
}

// Block 0 meets the others from a line of its own, and comes long before them.
__global__ void master_and_workers(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (unsigned step = 0; step < 3; ++step) {
    if (blockIdx.x == 0) barrier.arrive_and_wait();  // root
    if (blockIdx.x == 0) continue;
    if (broken && blockIdx.x == 5 && step == 2) return;
    work_ms(self, 60);
    barrier.arrive_and_wait();  // root
  }
}

// A few are left alone by the most, and have done nothing that those have not.
__global__ void most_return(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  barrier.arrive_and_wait();
  if (broken && blockIdx.x >= 2) return;
  barrier.arrive_and_wait();  // root
}

// A bounds check leaves just one.
__global__ void all_but_one_return(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  if (broken && blockIdx.x >= 1) return;
  grid_barrier(self, shared).arrive_and_wait();  // root
}

// Only block 0 returns, so there is no majority.
__global__ void long_tails(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  if (broken && blockIdx.x == 5) barrier.arrive_and_wait();  // root
  barrier.arrive_and_wait();
  if (broken && blockIdx.x != 0) work_ms(self, for_ever_ms);
}

__global__ void extra_phase(warpdog::watch watch, ref<warpdog::resident_grid> shared, bool broken) {
  warpdog::block self(watch);
  warpdog::resident_grid grid(self, shared);
  const auto idle = [](warpdog::logical_block /*block*/) {};
  if (broken && blockIdx.x == 5) grid.for_each_block(1, idle);  // root
  grid.for_each_block(20, idle);
}

template <kernel Kernel>
void play(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("step");
  // The paths of an earlier launch must not count.
  once_more<<<6, 32>>>(watch, barrier, false);
  Kernel<<<8, 32>>>(watch, barrier, broken);
  warpdog::synchronize();
}

void phases(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::resident_grid> workers("workers");
  extra_phase<<<8, 32>>>(watch, workers, broken);
  warpdog::synchronize();
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"once_more", play<once_more>},
                       {"in_a_branch", play<in_a_branch>},
                       {"one_more_step", play<one_more_step>},
                       {"once_less", play<once_less>},
                       {"master_and_workers", play<master_and_workers>},
                       {"most_return", play<most_return>},
                       {"all_but_one_return", play<all_but_one_return>},
                       {"long_tails", play<long_tails>},
                       {"extra_phase", phases}});
}
