// Ways for a whole grid to meet. Each is a kernel argument, whose `run` calls a body with `sync()` and `sum(value,
// round)`.
#pragma once

#include <cooperative_groups.h>

#include <warpdog/warpdog.hpp>

#include "compare.hpp"

namespace bench {

struct with_warpdog {
  warpdog::watch watch;
  warpdog::ref<warpdog::grid_barrier> shared;

  template <class Body>
  __device__ __forceinline__ void run(Body body) const {
    warpdog::block self(watch);
    warpdog::grid_barrier barrier(self, shared);
    body([&] { barrier.arrive_and_wait(); },
         [&](auto value, unsigned /*round*/) { return barrier.reduce(value, warpdog::plus{}); });
  }
};

struct warpdog_owners {
  warpdog::owner<warpdog::watch> watch;
  warpdog::owner<warpdog::grid_barrier> barrier{"bench"};
  with_warpdog argument{watch, barrier};
};

// Adds up a block's values, which are made of floats, with shuffles, shared memory and one atomic for each float.
template <class T>
__device__ void add_block_to(T* total, T value) {
  constexpr unsigned count = sizeof(T) / sizeof(float), lanes = 32;
  __shared__ float of_warps[count][lanes];
  const auto of_warp = [](float part) {
    for (unsigned distance = lanes / 2; distance != 0; distance /= 2) part += __shfl_down_sync(~0U, part, distance);
    return part;
  };
  float parts[count];
  memcpy(parts, &value, sizeof value);
  for (float& part : parts) part = of_warp(part);
  for (unsigned i = 0; i < count && threadIdx.x % lanes == 0; ++i) of_warps[i][threadIdx.x / lanes] = parts[i];
  __syncthreads();
  if (threadIdx.x >= lanes) return;
  for (unsigned i = 0; i < count; ++i)
    parts[i] = of_warp(threadIdx.x < blockDim.x / lanes ? of_warps[i][threadIdx.x] : 0);
  for (unsigned i = 0; i < count && threadIdx.x == 0; ++i) atomicAdd(reinterpret_cast<float*>(total) + i, parts[i]);
}

struct with_grid_sync {
  // Sums use four totals in turn, each cleared two rounds ahead, so a launch has a multiple of four rounds.
  static constexpr unsigned floats = 4 * 32;
  float* totals;

  template <class Body>
  __device__ __forceinline__ void run(Body body) const {
    const auto sync = [] { cooperative_groups::this_grid().sync(); };
    body(sync, [&](auto value, unsigned round) {
      const auto total = [&](unsigned of) {
        return reinterpret_cast<decltype(value)*>(totals + of % 4 * (floats / 4));
      };
      if (blockIdx.x == 0 && threadIdx.x == 0) *total(round + 2) = {};
      add_block_to(total(round), value);
      sync();
      return *total(round);
    });
  }
};

}  // namespace bench
