// Handshakes whose machine code tests/system/architectures.cpp reads for several GPUs. They are never run.
__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void wait(unsigned long long* barrier, unsigned parity) {
  for (unsigned passed = 0; passed == 0;)
#if __CUDA_ARCH__ >= 900
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
#else
    asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
#endif
                 : "=r"(passed)
                 : "r"(shared_address(barrier)), "r"(parity)
                 : "memory");
}

__device__ void arrive(unsigned long long* barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}

// Blackwell's tensor cores arrive by themselves, once they are done.
__device__ void commit(unsigned long long* barrier) {
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
  asm volatile(
      "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(shared_address(barrier))
      : "memory");
#else
  arrive(barrier);
#endif
}

extern "C" __global__ void handshakes(volatile unsigned* flags, unsigned* lock, int steps) {
  constexpr int stages = 3;
  __shared__ struct { unsigned long long full[stages], empty[stages]; } ring;
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    if (warp == 1) {
      wait(&ring.empty[step % stages], (step / stages & 1) ^ 1);  // awaits empty
      commit(&ring.full[step % stages]);                          // fills
    } else if (warp >= 2) {
      wait(&ring.full[step % stages], step / stages & 1);  // awaits full
      arrive(&ring.empty[step % stages]);                  // empties
    }
  }
  if (threadIdx.x != 0) return;
  while (blockIdx.x != 0 && flags[blockIdx.x - 1] < 7) continue;  // polls
  flags[blockIdx.x] = 7;                                          // raises
  while (atomicCAS(lock, 0, 1) != 0) continue;                    // locks
  __threadfence();
  atomicExch(lock, 0);  // unlocks
}
