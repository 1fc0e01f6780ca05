// A Hopper pipeline. One thread streams tiles through a ring of stages with bulk copies, and four warps add them up.
//
// The mistake: one thread frees each stage for all four warps, without waiting for the other three. That goes well for
// as long as the warps keep in step.
// The repair: each warp frees the stage for itself.
#include <cuda/ptx>
#include <numeric>

#include "support.hpp"

namespace ptx = cuda::ptx;

constexpr unsigned stages = 2, tiles = 6, warps = 4, width = 32 * warps;

__global__ void add_tiles(const unsigned* in, unsigned* sums, bool broken) {
  __shared__ alignas(16) unsigned ring[stages][width];
  __shared__ std::uint64_t full[stages], empty[stages];
  const unsigned me = threadIdx.x;
  if (me < stages) {
    ptx::mbarrier_init(&full[me], 1);
    ptx::mbarrier_init(&empty[me], broken ? 1 : warps);
    ptx::fence_proxy_async();
  }
  __syncthreads();

  unsigned sum = 0;
  for (unsigned tile = 0; tile < tiles && me <= width; ++tile) {
    const unsigned stage = tile % stages, phase = tile / stages % 2, bytes = sizeof ring[0];
    if (me == width) {
      while (!ptx::mbarrier_try_wait_parity(&empty[stage], phase ^ 1)) continue;
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full[stage], bytes);
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, ring[stage], in + tile * width, bytes, &full[stage]);
    } else {
      while (!ptx::mbarrier_try_wait_parity(&full[stage], phase)) continue;
      sum += ring[stage][me];
      __syncwarp();
      if (broken ? me == 0 : me % 32 == 0) ptx::mbarrier_arrive(&empty[stage]);
    }
  }
  if (me < width) sums[me] = sum;
}

int main(int argc, char** argv) {
  return support::run(argc, argv, "ring_buffer [--broken]", [](const support::options& options) {
    std::vector<unsigned> values(tiles * width), wanted(width);
    std::iota(values.begin(), values.end(), 0U);
    for (const unsigned value : values) wanted[value % width] += value;
    const support::device_array<unsigned> in(values), sums(width);
    add_tiles<<<1, width + 32>>>(in.data(), sums.data(), options.broken);
    return sums.to_host() == wanted;
  });
}
