// Mistakes with grid barriers, and their repairs.
#include "scenario.hpp"

using warpdog::grid_barrier;

__global__ void leave_early(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (unsigned round = 1; round <= 6; ++round) {
    if (warpdog::block::index() == 5 && round == 3) {
      if (!broken) barrier.arrive_and_drop();
      return;
    }
    barrier.arrive_and_wait();  // root
  }
}

void early_return(dim3 grid, bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("step");
  // What earlier launches of other sizes have left must not confuse the diagnosis.
  leave_early<<<3, 32>>>(watch, barrier, false);
  leave_early<<<30, 40>>>(watch, barrier, false);
  leave_early<<<grid, dim3(8, 4, 2)>>>(watch, barrier, broken);
  warpdog::synchronize();
}

__global__ void __launch_bounds__(1024, 2) meet(warpdog::watch watch, ref<grid_barrier> shared) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  barrier.arrive_and_wait();  // root
}

void too_many(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  const unsigned room = warpdog::occupancy_of(meet, 1024).blocks();
  std::printf("room %u\n", room);
  meet<<<broken ? room + 7 : room, 1024>>>(watch, barrier);
  warpdog::synchronize();
}

void too_much_shared_memory(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  constexpr unsigned bytes = 40'000;
  const unsigned room = warpdog::occupancy_of(meet, 32, bytes).blocks();
  std::printf("room %u\n", room);
  warpdog::launch(meet, {broken ? room + 7 : room, 32, bytes}, watch, barrier);
  warpdog::synchronize();
}

__global__ void stray(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier first(self, shared[0]), second(self, shared[1]);
  if (broken && blockIdx.x == 2) second.arrive_and_wait();  // root
  first.arrive_and_wait();
  second.arrive_and_wait();
}

void other_barrier(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barriers("phase", {2});
  warpdog::launch(stray, {8, 64}, watch, barriers, broken);
  warpdog::synchronize();
}

__global__ void lag(warpdog::watch watch, ref<grid_barrier> shared, unsigned silent_ms, unsigned beating_ms) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  if (blockIdx.x == 2 && threadIdx.x == 7) {
    pause_us(silent_ms * 1000ULL);
    work_ms(self, beating_ms);
  }
  barrier.arrive_and_wait();  // root
}

void lagging(unsigned silent_ms, unsigned beating_ms) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  warpdog::launch(lag, {6, 32}, watch, barrier, silent_ms, beating_ms);
  std::puts("launched");
  warpdog::synchronize();
}

// Row 1 can lose a block, while the other rows work on.
__global__ void by_rows(warpdog::watch watch, ref<grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared[blockIdx.y], warpdog::blocks::my_row());
  if (broken && blockIdx.y == 1 && blockIdx.x == 2) return;
  for (unsigned round = 0; round < (broken ? for_ever_ms : 20 * (blockIdx.y + 1)); ++round) {
    work_ms(self, 1);
    barrier.arrive_and_wait();  // root
  }
}

void one_row(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> rows("row", {3});
  warpdog::launch(by_rows, {dim3(4, 3), 32}, watch, rows, broken);
  warpdog::synchronize();
}

__global__ void even_blocks(warpdog::watch watch, ref<grid_barrier> shared, unsigned count_in_block_0, unsigned count) {
  warpdog::block self(watch);
  if (blockIdx.x % 2 != 0) return;
  grid_barrier barrier(self, shared, {0, blockIdx.x == 0 ? count_in_block_0 : count, 2});
  barrier.arrive_and_wait();  // root
}

void subset(unsigned count_in_block_0, unsigned count) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("even");
  warpdog::launch(even_blocks, {8, 32}, watch, barrier, count_in_block_0, count);
  warpdog::synchronize();
}

// A block may return once it has arrived; it is only missed in the next round.
__global__ void split(warpdog::watch watch, ref<grid_barrier> shared, unsigned rounds) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (unsigned round = 0; round < rounds; ++round) {
    if (blockIdx.x == 1) work_ms(self, 60);
    const auto token = barrier.arrive();
    if (blockIdx.x == 4) return;
    barrier.wait(token);  // root
  }
}

void arrive_only(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("split");
  warpdog::launch(split, {6, 32}, watch, barrier, broken ? 2U : 1U);
  warpdog::synchronize();
}

// Only block (0,0) is slow. Its row waits long, and has a moment's work before the columns meet.
__global__ void rows_then_columns(warpdog::watch watch, ref<grid_barrier> shared) {
  warpdog::block self(watch);
  grid_barrier row(self, shared[blockIdx.y], warpdog::blocks::my_row());
  grid_barrier column(self, shared[2 + blockIdx.x], {blockIdx.x, 2, 2});
  if (warpdog::block::index() == 0) work_ms(self, slow_ms);
  row.arrive_and_wait();
  pause_us(100'000);
  column.arrive_and_wait();
}

void long_wait_then_work(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barriers("line", {4});
  rows_then_columns<<<dim3(2, 2), 1>>>(watch, barriers);
  warpdog::synchronize();
}

// Ends with a round that only some blocks arrive in.
__global__ void leave_open(warpdog::watch watch, ref<grid_barrier> shared, unsigned* cells, unsigned launch) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  if (blockIdx.x == 3) pause_us(3000);
  if (blockIdx.x == 3) cells[0] = launch;
  barrier.arrive_and_wait();
  if (cells[0] != launch) ++cells[1];
  if (blockIdx.x == launch % 3) barrier.arrive_and_drop();
  if (blockIdx.x == 4) static_cast<void>(barrier.arrive());
}

void open_last_round(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  const device_array<unsigned> cells(2);
  for (unsigned launch = 1; launch < 10; ++launch) leave_open<<<5, 32>>>(watch, barrier, cells.data(), launch);
  expect_equal(cells.to_host()[1], 0);
}

// The grid fits, but must wait for a slow kernel that is not watched to give back all SMs but one. On a GPU, the
// warning comes only after samples that take 2 s.
__global__ void hog() { pause_us(5000ULL * slow_ms); }

void queued(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  const stream one, other;
  load(hog, meet);
  const unsigned whole_sm = warpdog::detail::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(hog, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(whole_sm)));
  hog<<<warpdog::occupancy_of(hog, 1, whole_sm).blocks() - 1, 1, whole_sm, one>>>();
  warpdog::launch(meet, {40, 32, 0, other, warpdog::residency::required}, watch, barrier);
  check(cudaDeviceSynchronize());
  if (broken) warpdog::launch(meet, {warpdog::occupancy_of(meet, 32).blocks() + 1, 32}, watch, barrier);
}

// The interval of block 2 is infinite, so it never shrinks.
__global__ void bisect(warpdog::watch watch, ref<warpdog::grid_barrier> shared, float lowest, volatile float* found) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  for (float low = blockIdx.x == 2 ? lowest : -1; low < -1e-3F; low /= 2) *found = low;  // loop
  barrier.arrive_and_wait();                                                             // root
}

void endless_search(bool broken) {
  const device_array<float> found(1);
  // These are destroyed while the kernel hangs.
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barrier("searched");
  bisect<<<4, 32>>>(watch, barrier, broken ? -INFINITY : -2, found.data());
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"early_return", [](bool broken) { early_return(16, broken); }},
                       {"early_return_3d",
                        [](bool broken) {
                          early_return({2, 2, 3}, broken);
                        }},
                       {"too_many", too_many},
                       {"too_much_shared_memory", too_much_shared_memory},
                       {"other_barrier", other_barrier},
                       {"endless_loop", [](bool broken) { lagging(broken ? for_ever_ms : 0, slow_ms); }},
                       {"five_silent_seconds", [](bool /*broken*/) { lagging(5000, 0); }},
                       {"one_row", one_row},
                       {"endless_search", endless_search},
                       {"members_disagree", [](bool broken) { subset(broken ? 5 : 4, 4); }},
                       {"members_outside", [](bool broken) { subset(broken ? 5 : 4, broken ? 5 : 4); }},
                       {"arrive_only", arrive_only},
                       {"long_wait_then_work", long_wait_then_work},
                       {"open_last_round", open_last_round},
                       {"queued", queued}});
}
