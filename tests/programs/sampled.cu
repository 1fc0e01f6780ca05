// Plain CUDA for sm_90a, to be sampled as it runs: `sampled SCENARIO [MS]`. It prints "running", and then how it ended.
#include <dlfcn.h>
#include <unistd.h>

#include <cuda/barrier>
#include <cuda/std/chrono>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "../../examples/support.hpp"

// A barrier in shared memory is initialised by `init`.
#pragma nv_diag_suppress static_var_with_dynamic_init

using support::check;

// A lane's sleep is cut short while others of its warp wait at a barrier, so this watches the clock.
__device__ void linger(unsigned ms) {
  using clock = cuda::std::chrono::system_clock;
  for (const auto start = clock::now(); clock::now() - start < cuda::std::chrono::milliseconds(ms);) continue;
}

__global__ void nothing() {}

// Its warps are nearly always at a barrier.
__global__ void relay(unsigned* sum, unsigned ms) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  for (unsigned round = 0; round < ms; ++round) {
    if (threadIdx.x == round % blockDim.x) linger(1), atomicAdd(sum, round);
    barrier.arrive_and_wait();
  }
}

__global__ void fault_after(unsigned* nowhere, unsigned ms) {
  linger(ms);
  *nowhere = 1;
}

__global__ void fault_on(const volatile unsigned* signal, unsigned* nowhere) {
  while (*signal == 0) continue;
  *nowhere = 1;
  linger(300);
}

__global__ void gate(const volatile unsigned* flag) {
  while (*flag == 0) continue;  // root
}

__global__ void open_gate(unsigned* flag) { *flag = 1; }

__global__ void primary(unsigned ms) {
  cudaTriggerProgrammaticLaunchCompletion();
  linger(ms);
}

// One warp waits for the primary, and the others for that warp.
__global__ void dependent(unsigned* out) {
  __syncthreads();
  if (threadIdx.x < 32) cudaGridDependencySynchronize();
  asm volatile("bar.sync 1;" ::: "memory");
  *out = 1;
}

__global__ void one_leaves() {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  if (blockIdx.x == 0) linger(60'000);
  if (blockIdx.x == 1 && threadIdx.x >= 96) return;
  barrier.arrive_and_wait();  // root
}

int main(int argc, char** argv) {
  alarm(120);
  const auto ms = static_cast<unsigned>(argc > 2 ? std::atoi(argv[2]) : 0);
  const support::device_array<unsigned> word(1);
  unsigned* pinned = nullptr;
  check(cudaMallocHost(&pinned, sizeof *pinned));
  *pinned = 0;
  nothing<<<1, 1>>>();
  check(cudaDeviceSynchronize());

  const std::map<std::string, std::function<void()>> scenarios = {
      {"relay", [&] { relay<<<64, 128>>>(word.data(), ms); }},
      {"fault", [&] { fault_after<<<1, 1>>>(nullptr, ms); }},
      {"fault_in_attach",
       [&] {
         fault_on<<<1, 1>>>(pinned, nullptr);
         auto* sampler = static_cast<volatile unsigned*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cudbgApiClientPid"));
         while (*sampler == 0) usleep(200);
         usleep(1000 * ms);
         *static_cast<volatile unsigned*>(pinned) = 1;
       }},
      {"gate",
       [&] {
         gate<<<1, 1>>>(pinned);
         for (unsigned i = 0; i < 900; ++i) nothing<<<1, 1>>>();
         *static_cast<volatile unsigned*>(pinned) = 1;
       }},
      {"dependent",
       [&] {
         cudaFuncAttributes unused{};
         check(cudaFuncGetAttributes(&unused, dependent));
         cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
         overlap.val.programmaticStreamSerializationAllowed = 1;
         const cudaLaunchConfig_t config{2, 128, 0, nullptr, &overlap, 1};
         primary<<<1, 1>>>(ms);
         check(cudaLaunchKernelEx(&config, dependent, word.data()));
       }},
      {"fed",
       [&] {
         cudaStream_t side = nullptr;
         check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
         gate<<<1, 1>>>(word.data());
         std::thread([&word, pinned, ms, side] {
           usleep(1000 * ms);
           *pinned = 1;
           check(cudaMemcpyAsync(word.data(), pinned, sizeof *pinned, cudaMemcpyHostToDevice, side));
         }).detach();
         check(cudaDeviceSynchronize());
       }},
      // Each new thread makes the context its current one.
      {"switching",
       [&] {
         primary<<<1, 1>>>(ms);
         for (cudaError_t status = cudaErrorNotReady; status == cudaErrorNotReady;)
           std::thread([&] { status = cudaStreamQuery(nullptr); }).join();
       }},
      {"one_leaves", [&] { one_leaves<<<3, 128>>>(); }},
      {"shut_gate", [&] { gate<<<2, 32>>>(word.data()); }},
      // Loading the second kernel waits for the first.
      {"lazy", [&] {
         cudaStream_t one = nullptr, other = nullptr;
         check(cudaStreamCreate(&one));
         check(cudaStreamCreate(&other));
         ms != 0 ? primary<<<1, 1, 0, one>>>(ms) : gate<<<1, 1, 0, one>>>(word.data());
         open_gate<<<1, 1, 0, other>>>(word.data());
       }}};
  scenarios.at(argc > 1 ? argv[1] : "")();
  std::printf("running %d\n", getpid());
  std::fflush(stdout);
  unsigned result = 0;
  const cudaError_t status = cudaMemcpy(&result, word.data(), sizeof result, cudaMemcpyDeviceToHost);
  std::printf("%s %u\n", cudaGetErrorName(status), result);
  std::fflush(stdout);
}
