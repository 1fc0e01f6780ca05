// Plain CUDA that hangs, for sm_90a: `hangs NAME`. The comment `root NAME` marks the line that a report must name.
#include <cooperative_groups.h>
#include <unistd.h>

#include <cuda/atomic>
#include <cuda/ptx>
#include <functional>
#include <map>
#include <string>

using counter = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;

// A scan in which each block looks back at the one before it. Block 3 publishes nothing.
__global__ void look_back(unsigned* status) {
  if (blockIdx.x == 3) return;
  if (threadIdx.x == 0) {
    unsigned before = 1, delay = 8;
    if (blockIdx.x != 0)
      while ((before = counter(status[4 * (blockIdx.x - 1)]).load(cuda::memory_order_acquire)) == 0)  // root look_back
        __nanosleep(delay = delay < 4096 ? 2 * delay : delay);
    counter(status[4 * blockIdx.x]).store(before + 1, cuda::memory_order_release);
  }
  __syncthreads();
}

__device__ __noinline__ bool has_reached(const volatile unsigned* count, unsigned goal) { return *count >= goal; }

// A counting barrier whose test is a call. Blocks 2 and 5 leave before the third round.
__global__ void called_test(unsigned* count) {
  for (unsigned round = 1; round <= count[1] + 4; ++round) {
    if (round == 3 && blockIdx.x % 3 == 2) return;
    __syncthreads();
    if (threadIdx.x == 0) {
      atomicAdd(count, 1);
      while (!has_reached(count, round * gridDim.x)) continue;  // root called_test
    }
    __syncthreads();
  }
}

// In block 1, the producer warp returns without raising the flag.
__global__ void shared_flag(unsigned* out) {
  __shared__ volatile unsigned ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x < 32) {
    if (blockIdx.x != 1) ready = 1;
    return;
  }
  while (ready == 0) continue;  // root shared_flag
  out[threadIdx.x] = 1;
}

// The lock word names its holder, block 4, which keeps it.
__global__ void owned_lock(unsigned* lock) {
  if (threadIdx.x != 0 || blockIdx.x < 2) return;
  while (blockIdx.x != 4 && atomicAdd(lock + 1, 0) == 0) continue;
  while (atomicCAS(lock, 0, blockIdx.x + 1) != 0) __nanosleep(200);  // root owned_lock
  atomicAdd(lock + 1, 1);
}

// One warp holds a lock across a block barrier, and the other wants it first.
__global__ void lock_across_barrier(unsigned* lock) {
  if (threadIdx.x == 0) atomicExch(lock, 1);
  __syncthreads();
  if (threadIdx.x == 32)
    while (atomicExch(lock, 1) != 0) continue;  // root lock_across_barrier
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(lock, 0);
}

// Warp 1 of block 2 walks a list that has a loop in it, and the whole grid waits for it.
__global__ void circular_list(unsigned* words) {
  volatile unsigned* next = words + 64;
  if (blockIdx.x == 2 && threadIdx.x / 32 == 1) {
    next[1] = 2;
    next[2] = 1;
    for (unsigned node = 1; node != 0;) node = next[node];  // root circular_list
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(words, 1);
    while (counter(*words).load() != gridDim.x) continue;
  }
  __syncthreads();
}

// Block 1 waits for a flag that its partner only raises after the cluster's barrier.
__global__ void __cluster_dims__(2) cluster_order(unsigned* flag) {
  if (blockIdx.x == 1)
    while (counter(*flag).load() == 0) continue;  // root cluster_order
  cooperative_groups::this_cluster().sync();
  if (blockIdx.x == 0) counter(*flag).store(1);
}

// One warp group asks for registers that the others never give up.
__global__ void __launch_bounds__(384, 1) registers(unsigned* out) {
  if (threadIdx.x >= 256) asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");  // root registers
  __syncthreads();
  out[threadIdx.x] = 1;
}

// Shared memory lets one block on each SM, and the grid has five more.
__global__ void too_large(unsigned* count) {
  atomicAdd(count, 1);
  while (counter(*count).load(cuda::memory_order_relaxed) < gridDim.x) __nanosleep(100);  // root too_large
}

// Blocks 1 and 4 skip the second grid barrier.
__global__ void two_leave(unsigned* out) {
  cooperative_groups::this_grid().sync();
  if (blockIdx.x % 3 == 1) return;
  cooperative_groups::this_grid().sync();  // root two_leave
  out[blockIdx.x] = 1;
}

// As many warps as a GPU holds.
__global__ void __launch_bounds__(1024, 2) full_gpu(unsigned* count) {
  if (threadIdx.x == 0) atomicAdd(count, 1);
  while (counter(*count).load(cuda::memory_order_relaxed) < gridDim.x) continue;  // root full_gpu
}

__global__ void crash(unsigned* out) {
  if (blockIdx.x == 2) out[threadIdx.x + (std::size_t{1} << 40)] = 1;  // root crash
  while (counter(*out).load() == 0) continue;
}

// The barrier expects a whole tile, and the copy brings 48 bytes fewer.
__global__ void short_copy(const unsigned* in) {
  __shared__ alignas(16) unsigned tile[64];
  __shared__ std::uint64_t full;
  namespace ptx = cuda::ptx;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&full, 1);
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, sizeof tile);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, in, sizeof tile - 48, &full);
  }
  __syncthreads();
  if (threadIdx.x >= 32)
    while (!ptx::mbarrier_try_wait_parity(&full, 0)) continue;  // root short_copy
  __syncthreads();
}

// The barrier's number is computed, and wrongly so in the last warp of block 2.
__global__ void wrong_barrier(unsigned* out) {
  const unsigned number = 4 + (blockIdx.x * blockDim.x + threadIdx.x) / 352;
  asm volatile("bar.sync %0, 128;" ::"r"(number) : "memory");  // root wrong_barrier
  out[threadIdx.x] = 1;
}

int main(int argc, char** argv) {
  alarm(30);
  unsigned* words = nullptr;
  int sms = 0;
  cudaMalloc(&words, 4096);
  cudaMemset(words, 0, 4096);
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  cudaFuncSetAttribute(too_large, cudaFuncAttributeMaxDynamicSharedMemorySize, 120'000);
  void* arguments[] = {&words};
  const std::map<std::string, std::function<void()>> launches = {
      {"look_back", [&] { look_back<<<8, 64>>>(words); }},
      {"called_test", [&] { called_test<<<7, 64>>>(words); }},
      {"shared_flag", [&] { shared_flag<<<3, 96>>>(words); }},
      {"owned_lock", [&] { owned_lock<<<8, 32>>>(words); }},
      {"lock_across_barrier", [&] { lock_across_barrier<<<1, 64>>>(words); }},
      {"circular_list", [&] { circular_list<<<4, 64>>>(words); }},
      {"cluster_order", [&] { cluster_order<<<2, 32>>>(words); }},
      {"registers", [&] { registers<<<1, 384>>>(words); }},
      {"too_large", [&] { too_large<<<sms + 5, 1, 120'000>>>(words); }},
      {"two_leave", [&] { cudaLaunchCooperativeKernel(two_leave, 6, 32, arguments); }},
      {"short_copy", [&] { short_copy<<<1, 64>>>(words); }},
      {"wrong_barrier", [&] { wrong_barrier<<<3, 128>>>(words); }},
      {"full_gpu", [&] { full_gpu<<<3 * sms, 1024>>>(words); }},
      {"crash", [&] { crash<<<3, 32>>>(words); }}};
  launches.at(argc > 1 ? argv[1] : "")();
  cudaDeviceSynchronize();
  // The driver goes on writing the dump after the wait has failed.
  pause();
}
