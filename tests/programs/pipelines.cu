// Mistakes with mbarriers, named barriers, clusters, copies and addresses, for the CPU executor. A comment `due` marks
// the line that a report must give as the signal.
#include <cooperative_groups.h>

#include <cuda/barrier>
#include <cuda/ptx>
#include <cuda/semaphore>

#include "scenario.hpp"

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

using block_barrier = cuda::barrier<cuda::thread_scope_block>;

// Warp 3 has nothing to do with the barrier, and returns too.
__global__ void leave_early(bool broken) {
  __shared__ block_barrier round_done;
  if (threadIdx.x == 0) init(&round_done, 96);
  __syncthreads();
  const unsigned warp = threadIdx.x / 32, rounds = warp == 3 ? 0 : broken && blockIdx.x == 1 && warp == 2 ? 2 : 3;
  for (unsigned round = 0; round < rounds; ++round) {
    const auto token = round_done.arrive();                // due
    round_done.wait(block_barrier::arrival_token{token});  // root
  }
}

// Warps 0 and 1 take turns to arrive, and warp 1 misses its first.
__global__ void take_turns(bool broken) {
  __shared__ std::uint64_t full;
  if (threadIdx.x == 0) ptx::mbarrier_init(&full, 1);
  __syncthreads();
  for (unsigned round = 0; round < 2; ++round) {
    if (threadIdx.x == 32 * round && !(broken && round == 1)) ptx::mbarrier_arrive(&full);
    if (threadIdx.x >= 64)
      while (!ptx::mbarrier_try_wait_parity(&full, round)) continue;  // root
    if (round == 0) __syncthreads();
  }
}

__global__ void copy_short(const unsigned* in, bool broken, bool counts_polls) {
  __shared__ alignas(16) unsigned tile[64];
  __shared__ std::uint64_t full;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&full, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, sizeof tile);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, in, broken ? 208U : 256U, &full);
  }
  __syncthreads();
  unsigned polls = 0;
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) polls += counts_polls ? 1 : 0;  // root
  tile[threadIdx.x] = polls;
}

__global__ void __cluster_dims__(2) skip_remote_arrival(bool broken) {
  __shared__ std::uint64_t ready;
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) ptx::mbarrier_init(&ready, 1);
  cluster.sync();
  for (unsigned round = 0; round < 3; ++round) {
    if (cluster.block_rank() == 0) {
      while (!ptx::mbarrier_try_wait_parity(&ready, round % 2)) continue;
    } else if (threadIdx.x == 7 && !(broken && blockIdx.x == 3 && round == 2)) {
      std::uint64_t* remote = cluster.map_shared_rank(&ready, 0);
      ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster, remote);  // due
    }
    cluster.sync();
  }
}

__global__ void __cluster_dims__(2) poll_peer(bool broken) {
  __shared__ volatile unsigned ready;
  const cg::cluster_group cluster = cg::this_cluster();
  ready = 0;
  cluster.sync();
  if (cluster.block_rank() == 0 && !broken) ready = 1;
  while (cluster.block_rank() == 1 && *cluster.map_shared_rank(&ready, 0) == 0) continue;
  cluster.sync();
}

// The producer does not wait for warp 1, which is two phases behind by the time that it looks.
__global__ void run_ahead(bool broken) {
  __shared__ std::uint64_t full;
  if (threadIdx.x == 0) ptx::mbarrier_init(&full, 1);
  __syncthreads();
  for (unsigned round = 0; threadIdx.x == 0 && round < (broken ? 2 : 1); ++round) ptx::mbarrier_arrive(&full);
  if (threadIdx.x < 32) return;
  __nanosleep(100'000);
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;  // root
}

// Block 0 passes the host's signal on to block 1.
__global__ void relay(const volatile unsigned* from_host, volatile unsigned* onward) {
  while (blockIdx.x == 0 && *from_host == 0) continue;  // root
  if (blockIdx.x == 0) *onward = 1;
  while (*onward == 0) continue;
}

void relay_pinned(bool broken) {
  const device_array<unsigned> onward(1);
  unsigned* flag = nullptr;
  check(cudaMallocHost(&flag, sizeof *flag));
  *flag = broken ? 0 : 1;
  relay<<<2, 1>>>(flag, onward.data());
  check(cudaDeviceSynchronize());
}

// For a while warp 0 has arrived and waits for its block, while warp 1 waits for a slow cluster.
__global__ void __cluster_dims__(2) arrive_early(volatile unsigned* flag) {
  const cg::cluster_group cluster = cg::this_cluster();
  if (blockIdx.x == 1)
    while (*flag == 0) __nanosleep(1000);
  cluster.barrier_arrive();
  if (threadIdx.x >= 32) cluster.barrier_wait();
  __syncthreads();
  if (threadIdx.x < 32) cluster.barrier_wait();
}

void slow_cluster(bool /*broken*/) {
  unsigned* flag = nullptr;
  check(cudaMallocHost(&flag, sizeof *flag));
  arrive_early<<<2, 64>>>(flag);
  usleep(slow_ms * 1000);
  *static_cast<volatile unsigned*>(flag) = 1;
}

__global__ void feed(bool broken) {
  for (unsigned round = 0; round < 3; ++round) {
    if (threadIdx.x >= 64) {
      asm volatile("bar.sync 1, 128;");  // root
    } else {
      if (broken && round == 2 && threadIdx.x >= 32) return;
      asm volatile("bar.arrive 1, 128;");  // due
    }
    __syncthreads();
  }
}

// It takes 31 arrivals of a warp whose own state never changes.
__global__ void arrive_until_done() {
  __shared__ volatile unsigned done;
  done = 0;
  __syncthreads();
  for (unsigned phase = 0; threadIdx.x >= 32 && phase < 200; ++phase) asm volatile("bar.sync 1, 1024;");
  if (threadIdx.x >= 32) done = 1;
  while (__any_sync(~0U, done == 0) != 0) asm volatile("bar.arrive 1, 1024;");
}

__global__ void skip_grid_sync(bool broken) {
  for (unsigned round = broken && blockIdx.x == 2 ? 1 : 0; round < 3; ++round) cg::this_grid().sync();  // root
}

void grid_rounds(bool broken) {
  void* arguments[] = {&broken};
  check(cudaLaunchCooperativeKernel(skip_grid_sync, 5, 64, arguments));
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> table_lock(1);

__global__ void keep_semaphore(bool broken) {
  table_lock.acquire();  // root
  if (!broken || blockIdx.x != 1) table_lock.release();
}

__global__ void sync_in_branch(bool broken) {
  if (broken && blockIdx.x >= 2 && threadIdx.x < 5) __syncthreads();  // root
  __syncthreads();
  // Unlike __syncthreads(), a group's barrier may be reached from different lines.
  if (threadIdx.x < 32) cg::this_thread_block().sync();
  if (threadIdx.x >= 32) cg::this_thread_block().sync();
}

// The wait leaves the very group pending that is read next.
__global__ void read_too_soon(const unsigned* in, unsigned* out, bool broken) {
  __shared__ unsigned cell;
  __pipeline_memcpy_async(&cell, in, sizeof cell);
  __pipeline_commit();
  __nanosleep(3000);
  __pipeline_wait_prior(broken ? 1 : 0);
  *out = cell;
}

void late_copy(bool broken) {
  const device_array<unsigned> in(std::vector{9U}), out(1);
  read_too_soon<<<1, 1>>>(in.data(), out.data(), broken);
  expect_equal(out.to_host()[0], 9);
}

__global__ void overrun(unsigned* out) {
  out[blockIdx.y == 2 && threadIdx.x == 5 ? 1 << 20 : 0] = 1;  // overrun
}

__global__ void __cluster_dims__(2) outlive_peer() {
  __shared__ std::uint64_t ready;
  ptx::mbarrier_init(&ready, 1);
  cg::this_cluster().sync();
  __nanosleep(blockIdx.x * 100'000);
  if (blockIdx.x == 1) ptx::mbarrier_arrive(cg::this_cluster().map_shared_rank(&ready, 0));  // outlive_peer
}

__global__ void copy_badly(const unsigned* in, unsigned bytes) {
  __shared__ alignas(16) unsigned tile[8];
  __shared__ std::uint64_t full;
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, in, bytes, &full);  // copy_badly
}

// Each kernel passes a count on to the next, round a ring.
__global__ void pass_on(volatile unsigned* counts, unsigned rank) {
  for (unsigned step = 1; step < 6; ++step) {
    counts[(rank + 1) % 4] = step;
    while (counts[rank] < step) continue;  // root
  }
}

void ring(bool broken) {
  const device_array<unsigned> counts(4);
  const stream streams[4];
  for (unsigned rank = broken ? 1 : 0; rank < 4; ++rank) pass_on<<<1, 1, 0, streams[rank]>>>(counts.data(), rank);
  check(cudaDeviceSynchronize());
}

// Block 1 raises its flag at once, and block 0 takes it down after a pause.
__global__ void hand_over(volatile unsigned* flags, unsigned pause_ns) {
  if (blockIdx.x != 0) {
    flags[blockIdx.x] = 1;
    return;
  }
  __nanosleep(pause_ns);
  while (flags[1] == 0) continue;  // root
  flags[1] = 0;
}

void shared_flags(bool broken) {
  const device_array<unsigned> flags(2), more(2);
  const stream slow, quick;
  hand_over<<<2, 1, 0, slow>>>(flags.data(), 500'000);
  hand_over<<<2, 1, 0, quick>>>(broken ? flags.data() : more.data(), 10'000);
  check(cudaDeviceSynchronize());
}

// Made at its first use, which is within a scenario.
unsigned* words() {
  static const device_array<unsigned> some(64);
  return some.data();
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"leave_early", [](bool broken) { leave_early<<<3, 128>>>(broken); }},
                       {"take_turns", [](bool broken) { take_turns<<<1, 96>>>(broken); }},
                       {"copy_short", [](bool broken) { copy_short<<<1, 64>>>(words(), broken, false); }},
                       {"counted_tries", [](bool broken) { copy_short<<<1, 64>>>(words(), broken, true); }},
                       {"remote_arrival", [](bool broken) { skip_remote_arrival<<<4, 32>>>(broken); }},
                       {"poll_peer", [](bool broken) { poll_peer<<<2, 1>>>(broken); }},
                       {"run_ahead", [](bool broken) { run_ahead<<<1, 64>>>(broken); }},
                       {"relay_pinned", relay_pinned},
                       {"slow_cluster", slow_cluster},
                       {"named_arrival", [](bool broken) { feed<<<1, 128>>>(broken); }},
                       {"many_arrivals", [](bool) { arrive_until_done<<<1, 64>>>(); }},
                       {"grid_rounds", grid_rounds},
                       {"semaphore_kept", [](bool broken) { keep_semaphore<<<4, 1>>>(broken); }},
                       {"sync_in_branch", [](bool broken) { sync_in_branch<<<4, 64>>>(broken); }},
                       {"ring", ring},
                       {"shared_flags", shared_flags},
                       {"late_copy", late_copy},
                       {"overrun", [](bool) { overrun<<<dim3(1, 3), 32>>>(words()); }},
                       {"outlive_peer", [](bool) { outlive_peer<<<2, 1>>>(); }},
                       {"copy_too_long", [](bool) { copy_badly<<<1, 1>>>(words(), 48); }},
                       {"copy_odd_size", [](bool) { copy_badly<<<1, 1>>>(words(), 24); }},
                       {"not_cooperative", [](bool) { skip_grid_sync<<<1, 1>>>(false); }}});
}
