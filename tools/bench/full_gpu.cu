// Fills every warp slot of the GPU with a grid barrier at which block 7 never arrives: the largest dump there is.
#include <unistd.h>

#include "../../examples/support.hpp"

using support::check;

constexpr int threads = 1024;

__global__ void meet(unsigned* arrived) {
  if (blockIdx.x == 7) return;
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*static_cast<volatile unsigned*>(arrived) < gridDim.x) continue;
  }
  __syncthreads();
  if (threadIdx.x == 1) arrived[1] = 1;
}

int main() {
  alarm(60);
  try {
    int sms = 0, per_sm = 0;
    check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, meet, threads, 0));
    const support::device_array<unsigned> words(2);
    meet<<<sms * per_sm, threads>>>(words.data());
    check(cudaDeviceSynchronize());
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
