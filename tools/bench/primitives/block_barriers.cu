// The checked __syncthreads(), in a kernel that does little else. A step has two barriers.
#include <warpdog/check_syncthreads.hpp>

#include "compare.hpp"

namespace bench {
namespace {

constexpr unsigned threads = 256, steps = 20'000;

__host__ __device__ unsigned blend(unsigned own, const unsigned* all, unsigned thread) {
  return own * 3 + 2 * all[(thread + 33) % threads] + 1;
}

template <bool Checked>
__global__ void smooth(unsigned* total) {
  __shared__ unsigned all[threads];
  unsigned own = threadIdx.x;
  // In brackets, the name is not the macro.
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step) {
    all[threadIdx.x] = own;
    Checked ? __syncthreads() : (__syncthreads)();
    own = blend(own, all, threadIdx.x);
    Checked ? __syncthreads() : (__syncthreads)();
  }
  atomicAdd(total, own * own);
}

unsigned total_of_a_block() {
  std::vector<unsigned> own(threads);
  for (unsigned thread = 0; thread < threads; ++thread) own[thread] = thread;
  for (unsigned step = 0; step < steps; ++step) {
    const std::vector<unsigned> all = own;
    for (unsigned thread = 0; thread < threads; ++thread) own[thread] = blend(own[thread], all.data(), thread);
  }
  unsigned total = 0;
  for (const unsigned value : own) total += value * value;
  return total;
}

}  // namespace

void block_barriers() {
  const support::device_array<unsigned> total(1);
  const unsigned blocks = sm_count(), expected = blocks * total_of_a_block();
  compare({"__syncthreads", blocks, steps, [&] { return take(total, expected); }},
          {"warpdog", smooth<true>, [&] { smooth<true><<<blocks, threads>>>(total.data()); }},
          {{"unchecked", smooth<false>, [&] { smooth<false><<<blocks, threads>>>(total.data()); }}});
}

}  // namespace bench
