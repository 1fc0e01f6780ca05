// Fills every warp slot of the GPU with a grid barrier at which block 7 never arrives, for a dump of it.
#include <unistd.h>

#include <warpdog/warpdog.hpp>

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
    const support::device_array<unsigned> words(2);
    meet<<<warpdog::occupancy_of(meet, threads).blocks(), threads>>>(words.data());
    check(cudaDeviceSynchronize());
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
