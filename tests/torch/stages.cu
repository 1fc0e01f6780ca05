// One warp fills a buffer and another drains it. In block 2, the consumer forgets to free it after the third tile.
__device__ __forceinline__ unsigned shared_address(void* place) { return __cvta_generic_to_shared(place); }

__device__ __forceinline__ void arrive(unsigned long long* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}

__device__ __forceinline__ bool has_passed(unsigned long long* barrier, unsigned parity) {
  unsigned passed = 0;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(passed)
               : "r"(shared_address(barrier)), "r"(parity)
               : "memory");
  return passed != 0;
}

extern "C" __global__ void stages(int* sums) {
  __shared__ unsigned long long full, empty;
  __shared__ int buffer[32];
  if (threadIdx.x < 2)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 32;" ::"r"(shared_address(threadIdx.x == 0 ? &full : &empty)));
  __syncthreads();
#pragma unroll 1
  for (int tile = 0; tile < 8; ++tile) {
    if (threadIdx.x < 32) {
      while (!has_passed(&empty, (tile + 1) % 2)) continue;  // waits
      buffer[threadIdx.x] = tile;
      arrive(&full);
    } else {
      while (!has_passed(&full, tile % 2)) continue;  // waits
      atomicAdd(&sums[blockIdx.x], buffer[threadIdx.x - 32]);
      if (blockIdx.x != 2 || tile != 2) arrive(&empty);
    }
  }
}
