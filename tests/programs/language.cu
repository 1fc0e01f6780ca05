// Everyday CUDA. It checks itself, on a GPU too, so the CPU executor is held to what the hardware does.
#include "scenario.hpp"

__constant__ float weights[4];
__device__ unsigned first_failure;

__device__ __noinline__ void require(bool holds, unsigned line = __builtin_LINE()) {
  if (!holds) atomicCAS(&first_failure, 0, line);
}

void finish() {
  unsigned line = 0;
  check(cudaMemcpyFromSymbol(&line, first_failure, sizeof line));
  expect_equal(line, 0);
}

__global__ void use_warps() {
  const int lane = static_cast<int>(threadIdx.x) % warpSize;
  require(__shfl_sync(~0U, lane, 9, 8) == lane / 8 * 8 + 1);
  require(__shfl_up_sync(~0U, lane, 3, 8) == (lane % 8 < 3 ? lane : lane - 3));
  require(__shfl_down_sync(~0U, lane * 0.5, 3, 16) == (lane % 16 > 12 ? lane : lane + 3) * 0.5);
  require(__shfl_xor_sync(~0U, lane, 8, 8) == (lane % 16 < 8 ? lane : lane - 8));
  require(__ballot_sync(~0U, lane % 4 == 0) == 0x11111111U);
  require(__match_any_sync(~0U, lane / 16) == (lane < 16 ? 0xFFFFU : 0xFFFF0000U));
  require(__syncthreads_count(lane < 5) == 10 && __syncthreads_and(lane < 31) == 0 &&
          __syncthreads_or(lane == 31) != 0);
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  require(__reduce_add_sync(~0U, lane) == 496 && __reduce_min_sync(~0U, -lane) == -31);
#endif
}

__global__ void use_maths(const float4* in) {
  const float4 v = __ldg(in);
  const dim3 place = blockIdx;
  require(place.x == 0 && make_int2(1, 2).y == 2 && alignof(float4) == 16 && sizeof(uchar3) == 3);
  require(fabsf(rsqrtf(v.w) - 0.5F) < 1e-5F && fabsf(__expf(__logf(v.z)) - 3) < 1e-4F && sqrt(v.w) == 2);
  require(min(v.x, weights[1]) == -2 && max(3U, threadIdx.x) == 3 && __saturatef(v.y) == 1 &&
          __float2int_rn(2.5F * v.x) == 2);
  require(__float_as_uint(v.x) == 0x3F800000U && __clz(0) == 32 && __brev(6) == 0x60000000U &&
          __umulhi(1U << 31, 6) == 3);
}

__global__ void use_bits(float huge, unsigned word) {
  require(__float2int_rn(huge) == 2147483647 && __float2uint_rz(-huge) == 0 &&
          __float2int_rd(-huge) == -2147483647 - 1);
  require(__byte_perm(word, 0x77665544, 0x7150) == 0x77115500 && __funnelshift_l(word, 1, 8) == 0x133 &&
          __funnelshift_r(word, 1, 8) == 0x01332211);
  require(__mul24(static_cast<int>(word) | 0xFFFFFF, 3) == -3 && __umul24(word, 2) == 0x442200);
}

__global__ void use_atomics() {
  __shared__ unsigned count;
  __shared__ float sum;
  __shared__ int least;
  if (threadIdx.x == 0) sum = static_cast<float>(least = static_cast<int>(count = 0));
  __syncthreads();
  atomicDec(&count, 9);
  atomicAdd_block(&sum, 0.5F);
  atomicMin(&least, -static_cast<int>(threadIdx.x));
  __syncthreads();
  require(count == 6 && sum == 32 && least == -63);
}

void kernels(bool /*broken*/) {
  const float table[4] = {1, -2, 3, -4};
  const device_array<float4> in(std::vector<float4>{make_float4(1, 2, 3, 4)});
  const float4* argument = in.data();
  void* arguments[] = {&argument};
  check(cudaMemcpyToSymbol(weights, table, sizeof table));
  use_warps<<<2, 64>>>();
  check(cudaLaunchKernel(use_maths, 1, 1, arguments));
  expect(cudaLaunchCooperativeKernel(use_maths, 100'000, 1, arguments) == cudaErrorCooperativeLaunchTooLarge,
         "a refusal");
  cudaGetLastError();
  check(cudaLaunchCooperativeKernel(use_maths, 1, 1, arguments));
  use_bits<<<1, 1>>>(1e20F, 0x33221100);
  use_atomics<<<3, 64>>>();
  finish();
}

__global__ void double_slowly(unsigned* value) {
  pause_us(3000);
  *value *= 2;
}

void streams(bool /*broken*/) {
  const stream one, other;
  cudaEvent_t begun = nullptr, doubled = nullptr;
  unsigned *value = nullptr, *pinned = nullptr, pageable = 21;
  check(cudaEventCreate(&begun));
  check(cudaEventCreateWithFlags(&doubled, cudaEventBlockingSync));
  check(cudaMallocHost(&pinned, sizeof *pinned));
  check(cudaMallocAsync(&value, sizeof *value, one));
  check(cudaMemcpyAsync(value, &pageable, sizeof pageable, cudaMemcpyHostToDevice, one));
  pageable = 0;
  check(cudaEventRecord(begun, one));
  double_slowly<<<1, 1, 0, one>>>(value);
  check(cudaEventRecord(doubled, one));
  check(cudaStreamWaitEvent(other, doubled));
  check(cudaMemcpyAsync(pinned, value, sizeof *pinned, cudaMemcpyDeviceToHost, other));
  check(cudaLaunchHostFunc(
      other, [](void* number) { ++*static_cast<unsigned*>(number); }, pinned));
  while (cudaStreamQuery(other) == cudaErrorNotReady) continue;
  expect_equal(*pinned, 43);
  check(cudaMemcpyAsync(&pageable, value, sizeof pageable, cudaMemcpyDeviceToHost, other));
  expect_equal(pageable, 42);
  float ms = 0;
  check(cudaEventElapsedTime(&ms, begun, doubled));
  expect(ms > 2.9F, "the time of the kernel");
  check(cudaFreeAsync(value, other));
  check(cudaFreeHost(pinned));
  check(cudaGetLastError());
}

int main(int argc, char** argv) { return run_scenario(argc, argv, {{"kernels", kernels}, {"streams", streams}}); }
