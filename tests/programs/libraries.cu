// Cooperative groups, libcu++, half precision, small PTX and graphs, with results that are the same on a GPU. It needs
// sm_90.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <numeric>

#include "scenario.hpp"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;

__device__ unsigned failed_line;

#define REQUIRE(...) static_cast<void>((__VA_ARGS__) || atomicMax(&failed_line, unsigned{__LINE__}))

void expect_no_failure() {
  unsigned line = 0;
  check(cudaGetLastError());
  check(cudaMemcpyFromSymbol(&line, failed_line, sizeof line));
  expect(line == 0, "line " + std::to_string(line) + " to hold");
}

std::vector<unsigned> counting(unsigned size) {
  std::vector<unsigned> values(size);
  std::iota(values.begin(), values.end(), 0U);
  return values;
}

struct triple {
  unsigned a, b, c;
};

__global__ void use_tiles() {
  __shared__ cg::block_tile_memory<256> scratch;
  const cg::thread_block block = cg::this_thread_block(scratch);
  const unsigned me = block.thread_rank(), rank = me % 8, first = me - rank;
  REQUIRE(me == threadIdx.y * 16 + threadIdx.x && block.size() == 256);

  const auto tile = cg::tiled_partition<8>(block);
  REQUIRE(tile.thread_rank() == rank && tile.meta_group_rank() == me / 8 && tile.meta_group_size() == 32);
  REQUIRE(tile.shfl(triple{0, 1, me}, 5).c == first + 5);
  REQUIRE(tile.shfl_up(me, 3) == (rank < 3 ? me : me - 3));
  REQUIRE(tile.shfl_down(me, 3) == (rank > 4 ? me : me + 3));
  REQUIRE(tile.shfl_xor(me, 6) == (me ^ 6));
  REQUIRE(tile.ballot(me % 2) == 0xAA);
  REQUIRE(tile.match_any(rank / 4) == (rank < 4 ? 0x0FU : 0xF0U));
  REQUIRE(cg::reduce(tile, me, cg::greater<unsigned>()) == first + 7);
  REQUIRE(cg::exclusive_scan(tile, 2U) == 2 * rank);

  const auto wide = cg::tiled_partition<128>(block);
  REQUIRE(cg::reduce(wide, me, cg::plus<unsigned>()) == 127 * 64 + me / 128 * 128 * 128);
  REQUIRE(cg::inclusive_scan(wide, 1U) == me % 128 + 1);
  REQUIRE(wide.shfl(me, 70) == me / 128 * 128 + 70);
  REQUIRE((wide.any(me == 200) != 0) == (me >= 128));

  const cg::thread_group chosen = cg::tiled_partition(block, 4);
  chosen.sync();
  REQUIRE(chosen.size() == 4 && chosen.thread_rank() == me % 4);

  const cg::coalesced_group thirds = cg::binary_partition(cg::tiled_partition<32>(block), me % 32 % 3 == 0);
  REQUIRE(thirds.size() == (me % 32 % 3 == 0 ? 11U : 21U));
  REQUIRE(thirds.shfl(me % 32, 2) == (me % 32 % 3 == 0 ? 6U : 4U));
  if (me % 4 != 1) return;
  const cg::coalesced_group active = cg::coalesced_threads();
  REQUIRE(active.size() == 8 && active.thread_rank() == me % 32 / 4);
}

__global__ void rotate(unsigned* __restrict__ cells, unsigned rounds = 1) {
  const cg::grid_group grid = cg::this_grid();
  const auto me = static_cast<unsigned>(grid.thread_rank());
  for (unsigned round = 0; round < rounds; ++round) {
    const unsigned next = cells[(me + 64) % grid.size()];
    grid.sync();
    cells[me] = next;
    grid.sync();
  }
}

__global__ void sum_in_cluster() {
  __shared__ unsigned own;
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) own = blockIdx.y * gridDim.x + blockIdx.x;
  cluster.sync();
  const unsigned corner = blockIdx.y / 2 * 2 * gridDim.x + blockIdx.x / 2 * 2;
  REQUIRE(cluster.num_blocks() == 4 && cluster.block_rank() == blockIdx.y % 2 * 2 + blockIdx.x % 2);
  for (unsigned rank = 0; rank < 4; ++rank)
    REQUIRE(*cluster.map_shared_rank(&own, rank) == corner + rank / 2 * gridDim.x + rank % 2);
  cluster.sync();
}

void groups(bool /*broken*/) {
  use_tiles<<<2, dim3(16, 16)>>>();

  const device_array<unsigned> cells(counting(6 * 64));
  unsigned *data = cells.data(), rounds = 2;
  void* arguments[] = {&data, &rounds};
  const void* untyped = reinterpret_cast<const void*>(rotate);
  expect(cudaLaunchCooperativeKernel(untyped, 100'000, 64, arguments) == cudaErrorCooperativeLaunchTooLarge,
         "too large a grid to be refused");
  cudaGetLastError();
  check(cudaLaunchCooperativeKernel(untyped, 6, 64, arguments));
  expect_equal(cells.to_host()[300], (300 + 128) % (6 * 64));

  cudaLaunchAttribute clusters{};
  clusters.id = cudaLaunchAttributeClusterDimension;
  clusters.val.clusterDim = {2, 2, 1};
  cudaLaunchConfig_t config{dim3(5, 4), dim3(40), 0, nullptr, &clusters, 1};
  expect(cudaLaunchKernelEx(&config, sum_in_cluster) != cudaSuccess, "a grid of part of a cluster to be refused");
  cudaGetLastError();
  config.gridDim.x = 6;
  check(cudaLaunchKernelEx(&config, sum_in_cluster));
  expect_no_failure();
}

struct count_phase {
  unsigned* phases;
  __device__ void operator()() const noexcept { ++*phases; }
};

__device__ cuda::binary_semaphore<cuda::thread_scope_device> door(1);
__device__ cuda::counting_semaphore<cuda::thread_scope_device> seats(2);
__device__ cuda::atomic<unsigned, cuda::thread_scope_device> seated, go;

using latch = cuda::latch<cuda::thread_scope_device>;

__global__ void use_counters(unsigned* total, float* largest, latch* all_counted) {
  __shared__ unsigned phases;
  __shared__ cuda::barrier<cuda::thread_scope_block, count_phase> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x, count_phase{&(phases = 0)});
  __syncthreads();
  barrier.arrive_and_wait();
  REQUIRE(phases == 1);
  if (threadIdx.x != 0) return barrier.arrive_and_drop();
  barrier.arrive_and_wait();
  barrier.arrive_and_wait();
  REQUIRE(phases == 3);

  seats.acquire();
  REQUIRE(++seated <= 2);
  __nanosleep(5000);
  --seated;
  seats.release();
  door.acquire();
  const unsigned before = *total;
  __nanosleep(5000);
  *total = before + 1;
  door.release();
  cuda::atomic_ref<float, cuda::thread_scope_device>(*largest).fetch_max(static_cast<float>(blockIdx.x));
  all_counted->arrive_and_wait();
  REQUIRE(__ldcv(total) == 4 && __ldcg(largest) == 3);
  if (blockIdx.x == 3) {
    go.store(1);
    go.notify_all();
  }
  go.wait(0);
}

__global__ void use_copies(const unsigned* in) {
  __shared__ alignas(16) unsigned rows[3][64];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 3> state;
  const cg::thread_block block = cg::this_thread_block();
  const unsigned me = threadIdx.x;
  if (me == 0) init(&barrier, 64);
  cg::memcpy_async(block, rows[0], in, sizeof rows[0]);
  cg::wait(block);
  REQUIRE(rows[0][63 - me] == 63 - me);
  cuda::memcpy_async(block, rows[1], in + 64, cuda::aligned_size_t<16>(sizeof rows[1]), barrier);
  barrier.arrive_and_wait();
  REQUIRE(rows[1][63 - me] == 127 - me);
  block.sync();

  cuda::pipeline<cuda::thread_scope_thread> own = cuda::make_pipeline();
  for (unsigned row = 0; row < 3; ++row) {
    own.producer_acquire();
    cuda::memcpy_async(&rows[row][me], in + 10 * row, sizeof(unsigned), own);
    own.producer_commit();
  }
  for (unsigned row = 0; row < 3; ++row) {
    own.consumer_wait();
    REQUIRE(rows[row][me] == 10 * row);
    if (row != 0) own.consumer_release();
  }
  // A stage that was never released does not make the next wait end too soon.
  own.producer_acquire();
  cuda::memcpy_async(&rows[0][me], in + 7, sizeof(unsigned), own);
  own.producer_commit();
  own.consumer_wait();
  REQUIRE(rows[0][me] == 7);

  auto shared =
      cuda::make_pipeline(block, &state, me < 32 ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
  for (unsigned round = 0; round < 8; ++round) {
    if (me < 32) {
      shared.producer_acquire();
      cuda::memcpy_async(&rows[round % 3][me], in + round + me, sizeof(unsigned), shared);
      shared.producer_commit();
    } else {
      shared.consumer_wait();
      REQUIRE(rows[round % 3][63 - me] == round + 63 - me);
      shared.consumer_release();
    }
  }
}

void libcudacxx(bool /*broken*/) {
  const device_array<unsigned> total(1), in(counting(128));
  const device_array<float> largest(1);
  void* storage = nullptr;
  check(cudaMallocManaged(&storage, sizeof(latch)));
  use_counters<<<4, 64>>>(total.data(), largest.data(), new (storage) latch(4));
  use_copies<<<2, 64>>>(in.data());
  expect_no_failure();
}

// Every number comes back from a float, and the float halfway to the next one goes to the even of the two.
__global__ void use_halves(__half* sum) {
  const auto bits = static_cast<unsigned short>(blockIdx.x * blockDim.x + threadIdx.x);
  const auto next = static_cast<unsigned short>(bits + 1), even = bits % 2 == 0 ? bits : next;
  if (const float low = __ushort_as_half(bits), high = __ushort_as_half(next); bits % 0x8000 < 0x7BFF)
    REQUIRE(__half_as_ushort(__float2half(low)) == bits && __half_as_ushort(__float2half(low / 2 + high / 2)) == even);
  if (const float low = __ushort_as_bfloat16(bits); bits % 0x8000 < 0x7F80)
    REQUIRE(__float_as_uint(low) == unsigned{bits} << 16 &&
            __bfloat16_as_ushort(__float2bfloat16(__uint_as_float(unsigned{bits} << 16 | 0x8000))) == even);
  if (bits >= 100) return;
  atomicAdd(sum, __float2half(0.5F));
  REQUIRE(__half_as_ushort(__float2half(1)) == 0x3C00 && __half2float(__ushort_as_half(1)) == 0x1p-24F);
  REQUIRE(__half_as_ushort(__float2half(65520)) == 0x7C00 && __hisnan(__hdiv(__float2half(0), __float2half(0))));
  REQUIRE(__float2half(2048) + __float2half(1) == __float2half(2048) && __float2half(1) < __float2half(2));
  const __half2 pair = __hfma2(__floats2half2_rn(2, 3), __float2half2_rn(4), __floats2half2_rn(1, -1));
  REQUIRE(__low2float(pair) == 9 && __high2float(pair) == 11);
}

void halves(bool /*broken*/) {
  const device_array<unsigned short> sum(1);
  use_halves<<<256, 256>>>(reinterpret_cast<__half*>(sum.data()));
  expect_equal(sum.to_host()[0], 0x5240);
  expect_no_failure();
}

__global__ void use_ptx(unsigned* words) {
  unsigned a = 0, b = 0, lane = 0;
  unsigned long long wide = 0;
  int negative = -64;
  asm("mov.u32 %0, %%laneid; mov.u32 %1, %%lanemask_le; mov.u32 %2, %%ntid.x;" : "=r"(lane), "=r"(a), "=r"(b));
  REQUIRE(lane == threadIdx.x % 32 && a == (2U << lane) - 1 && b == 64);
  asm("mov.b64 %0, {%1, 7};" : "=l"(wide) : "r"(lane));
  asm("mov.b64 {%0, %1}, %2;" : "=r"(a), "=r"(b) : "l"(wide + 1));
  REQUIRE(wide == (7ULL << 32 | lane) && a == lane + 1 && b == 7);
  asm("{ .reg .s32 t<2>; shr.s32 t0, %0, 40; mad.lo.s32 t1, %0, 3, t0; max.s32 %0, t1, -200; }" : "+r"(negative));
  REQUIRE(negative == -193);
  asm volatile("{ .reg .pred p; shfl.sync.up.b32 %0|p, %2, 2, 0x1800, -1; selp.u32 %1, 1, 0, p; }"
               : "=r"(a), "=r"(b)
               : "r"(lane));
  REQUIRE(b == (lane % 8 >= 2 ? 1U : 0U) && a == lane - 2 * b);
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1+4], 9; fence.sc.gpu;" : "=r"(a) : "l"(words) : "memory");
  __syncthreads();
  if (threadIdx.x == 63) asm volatile("st.release.gpu.u32 [%0], 5;" ::"l"(words) : "memory");
  // NOLINTNEXTLINE(bugprone-infinite-loop): the asm sets it
  do asm volatile("ld.acquire.gpu.u32 %0, [%1]; nanosleep.u32 20;" : "=r"(a) : "l"(words) : "memory");
  while (a == 0);
  asm volatile("ld.global.cv.v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "l"(words) : "memory");
  REQUIRE(a == 5 && b == 64 % 10);
}

void small_ptx(bool /*broken*/) {
  const device_array<unsigned> words(2);
  use_ptx<<<1, 64>>>(words.data());
  expect_no_failure();
}

template <class T, class... Factors>
__global__ void scale(T* __restrict__ value, Factors... factors) {
  *value = (*value * ... * factors);
}

void graphs(bool /*broken*/) {
  const device_array<unsigned> value(1);
  unsigned *data = value.data(), two = 2, five = 5;
  const stream one, other;
  cudaGraph_t built = nullptr, captured = nullptr;
  cudaGraphNode_t filled = nullptr, scaled = nullptr;
  check(cudaGraphCreate(&built, 0));
  const cudaMemsetParams fill{data, 0, 7, sizeof(unsigned), 1, 1};
  check(cudaGraphAddMemsetNode(&filled, built, nullptr, 0, &fill));
  void* arguments[] = {&data, &two, &five};
  const cudaKernelNodeParams kernel{
      reinterpret_cast<void*>(scale<unsigned, unsigned, unsigned>), 1, 1, 0, arguments, nullptr};
  check(cudaGraphAddKernelNode(&scaled, built, &filled, 1, &kernel));
  five = 0;

  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  check(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
  check(cudaEventRecord(event, one));
  check(cudaStreamWaitEvent(other, event));
  scale<<<1, 1, 0, other>>>(data, 3U);
  check(cudaEventRecord(event, other));
  check(cudaStreamWaitEvent(one, event));
  check(cudaStreamEndCapture(one, &captured));

  for (cudaGraph_t graph : {built, captured, captured}) {
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph, 0));
    check(cudaGraphLaunch(executable, other));
    check(cudaStreamSynchronize(other));
    check(cudaGraphExecDestroy(executable));
  }
  expect_equal(value.to_host()[0], 7 * 10 * 9);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"groups", groups},
                       {"libcudacxx", libcudacxx},
                       {"halves", halves},
                       {"small_ptx", small_ptx},
                       {"graphs", graphs}});
}
