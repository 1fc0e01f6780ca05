// Block barriers, checked by the force-included header. divergence_other.cu is a second file of the same program.
#include "scenario.hpp"

void launch_from_other_file(bool broken);

__global__ void in_a_branch(bool broken) {
  if (blockIdx.x == 2 && threadIdx.x % 64 < 5 && broken) {
    __syncthreads();  // root
  }
  __syncthreads();
}

// The hardware waits only for threads that have not returned.
__global__ void some_return(unsigned* sums, bool broken) {
  __shared__ unsigned cells[96];
  if (threadIdx.x < 7 || threadIdx.x % 5 == 0) return;
  cells[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x >= 64) return;
  const unsigned rounds = broken && blockIdx.x == 2 && threadIdx.x >= 32 ? 4 : 3;
  for (unsigned i = 0; i < rounds; ++i) __syncthreads();  // root
  __syncthreads();
  if (threadIdx.x == 7) sums[blockIdx.x] = cells[94];
}

void returned_threads(bool broken) {
  const device_array<unsigned> sums(4);
  some_return<<<4, 96>>>(sums.data(), broken);
  expect(sums.to_host() == std::vector<unsigned>(4, 94), "the barrier to order shared memory");
}

__global__ void vote(int* results, bool broken) {
  const int count = __syncthreads_count(threadIdx.x % 3 == 0);
  const int any = __syncthreads_or(threadIdx.x == 50), none = __syncthreads_or(0);
  if (broken && blockIdx.x == 2 && threadIdx.x == 1) static_cast<void>(__syncthreads_and(1));  // root
  const int all = __syncthreads_and(1), not_all = __syncthreads_and(threadIdx.x != 50);
  if (threadIdx.x == 0) results[blockIdx.x] = count * 10000 + any * 1000 + none * 100 + all * 10 + not_all;
}

void voting(bool broken) {
  const device_array<int> results(3);
  vote<<<3, 60>>>(results.data(), broken);
  expect(results.to_host() == std::vector<int>(3, 201010), "the votes of the plain barriers");
}

__global__ void grid_barrier_in_a_branch(warpdog::watch watch, ref<warpdog::grid_barrier> shared, bool broken) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  if (!broken || blockIdx.x != 2 || threadIdx.x < 32) barrier.arrive_and_wait();  // root
  __syncthreads();
}

void grid_barrier_by_some(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barrier("all");
  grid_barrier_in_a_branch<<<4, 64>>>(watch, barrier, broken);
  warpdog::synchronize();
}

// Blocks that are at different barriers from each other, and more of them than the checker has slots.
__global__ void blocks_differ(unsigned* count) {
  if (blockIdx.x % 3 == 0) {
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(count, 1U);
  }
  __syncthreads();
}

void many_blocks(bool /*broken*/) {
  const device_array<unsigned> count(1);
  const stream one, other;
  blocks_differ<<<9000, 32, 0, one>>>(count.data());
  blocks_differ<<<9000, 32, 0, other>>>(count.data());
  check(cudaDeviceSynchronize());
  expect_equal(count.to_host()[0], 6000);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"in_a_branch", [](bool broken) { in_a_branch<<<4, 128>>>(broken); }},
                       {"returned_threads", returned_threads},
                       {"voting", voting},
                       {"grid_barrier_by_some", grid_barrier_by_some},
                       {"other_file", launch_from_other_file},
                       {"many_blocks", many_blocks}});
}
