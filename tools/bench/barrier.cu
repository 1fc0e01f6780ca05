// The time of one grid barrier, warpdog's beside cooperative groups' grid.sync(). Start it with `warpdog run`, so that
// a watchdog is attached.
#include <cooperative_groups.h>

#include <algorithm>
#include <functional>

#include <warpdog/warpdog.hpp>

#include "../../examples/support.hpp"

constexpr unsigned threads = 128, rounds = 20'000, repeats = 11;

// Each round, one block writes a cell, and after the barrier all read it; the last block's total shows a barrier that
// lets anyone through early. It is done in a run of its own, which is not timed.
template <bool Checked, class Barrier>
__device__ void cross(unsigned* cells, Barrier barrier) {
  for (unsigned round = 1; round <= rounds; ++round) {
    if (Checked && threadIdx.x == 0 && blockIdx.x == round % gridDim.x) cells[round % 2] = round;
    barrier();
    if (Checked && threadIdx.x == 0 && cells[round % 2] != round) atomicAdd(cells + 2, 1U);
  }
}

template <bool Checked>
__global__ void __launch_bounds__(threads) with_grid_sync(unsigned* cells) {
  const auto grid = cooperative_groups::this_grid();
  cross<Checked>(cells, [&] { grid.sync(); });
}

template <bool Checked>
__global__ void __launch_bounds__(threads)
    with_warpdog(warpdog::watch watch, warpdog::ref<warpdog::grid_barrier> shared, unsigned* cells) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  cross<Checked>(cells, [&] { barrier.arrive_and_wait(); });
}

float ns_per_round(const std::function<void()>& launch) {
  cudaEvent_t start = nullptr, stop = nullptr;
  support::check(cudaEventCreate(&start));
  support::check(cudaEventCreate(&stop));
  support::check(cudaEventRecord(start));
  launch();
  support::check(cudaEventRecord(stop));
  support::check(cudaEventSynchronize(stop));
  float ms = 0;
  support::check(cudaEventElapsedTime(&ms, start, stop));
  support::check(cudaEventDestroy(start));
  support::check(cudaEventDestroy(stop));
  return ms * 1e6F / rounds;
}

template <class Kernel>
int registers_of(Kernel kernel) {
  cudaFuncAttributes attributes{};
  support::check(cudaFuncGetAttributes(&attributes, kernel));
  return attributes.numRegs;
}

void compare() {
  const warpdog::owner<warpdog::watch> watch;
  const warpdog::owner<warpdog::grid_barrier> barrier("bench");
  const support::device_array<unsigned> cells(3);
  cudaDeviceProp device{};
  support::check(cudaGetDeviceProperties(&device, 0));
  std::printf("%s, %u threads a block, ns per barrier: median (least-most) of %u runs of %u rounds\n", device.name,
              threads, repeats, rounds);
  std::printf("registers: grid.sync() %d, warpdog %d\n", registers_of(with_grid_sync<false>),
              registers_of(with_warpdog<false>));

  const auto sms = static_cast<unsigned>(device.multiProcessorCount);
  for (const unsigned blocks : {16U, sms, 2 * sms, 4 * sms, 8 * sms, 16 * sms}) {
    if (blocks > std::min(warpdog::occupancy_of(with_warpdog<true>, threads).blocks(),
                          warpdog::occupancy_of(with_warpdog<false>, threads).blocks())) {
      std::printf("%5u blocks  do not fit\n", blocks);
      continue;
    }
    unsigned* data = cells.data();
    void* arguments[] = {&data};
    const auto peer = [&](auto kernel) {
      support::check(cudaLaunchCooperativeKernel(kernel, blocks, threads, arguments));
    };
    peer(with_grid_sync<true>);
    with_warpdog<true><<<blocks, threads>>>(watch, barrier, data);
    if (cells.to_host()[2] != 0) throw std::runtime_error("a barrier let a block through early");

    std::vector<float> theirs, ours;
    for (unsigned i = 0; i < repeats; ++i) {
      theirs.push_back(ns_per_round([&] { peer(with_grid_sync<false>); }));
      ours.push_back(ns_per_round([&] { with_warpdog<false><<<blocks, threads>>>(watch, barrier, data); }));
    }
    std::sort(theirs.begin(), theirs.end());
    std::sort(ours.begin(), ours.end());
    std::printf("%5u blocks  grid.sync() %5.0f (%.0f-%.0f)  warpdog %5.0f (%.0f-%.0f)  ratio %.2f\n", blocks,
                theirs[repeats / 2], theirs.front(), theirs.back(), ours[repeats / 2], ours.front(), ours.back(),
                ours[repeats / 2] / theirs[repeats / 2]);
  }
}

int main() {
  try {
    compare();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
