// Ways for a whole grid to meet. Each is a kernel argument, from which every thread makes a `view`.
#pragma once

#include <cooperative_groups.h>

#include <warpdog/warpdog.hpp>

#include "compare.hpp"

namespace bench {

struct with_warpdog {
  warpdog::watch watch;
  warpdog::ref<warpdog::grid_barrier> shared;

  struct view {
    __device__ explicit view(const with_warpdog& given) : self(given.watch), barrier(self, given.shared) {}
    __device__ void sync() { barrier.arrive_and_wait(); }
    template <class T>
    __device__ T sum(T value, unsigned /*round*/) {
      return barrier.reduce(value, warpdog::plus{});
    }

    warpdog::block self;
    warpdog::grid_barrier barrier;
  };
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

  struct view {
    __device__ explicit view(const with_grid_sync& given) : totals(given.totals) {}
    __device__ static void sync() { cooperative_groups::this_grid().sync(); }
    template <class T>
    __device__ T sum(T value, unsigned round) {
      const auto total = [&](unsigned of) { return reinterpret_cast<T*>(totals + of % 4 * (floats / 4)); };
      if (blockIdx.x == 0 && threadIdx.x == 0) *total(round + 2) = {};
      add_block_to(total(round), value);
      sync();
      return *total(round);
    }

    float* totals;
  };
};

}  // namespace bench
