// The marks that `warpdog::block` makes at the start and the exit of many short blocks.
#include <warpdog/block.hpp>
#include <warpdog/owner.hpp>

#include "compare.hpp"

namespace bench {
namespace {

constexpr unsigned blocks = 1'000'000, threads = 128, block_us = 5;

__device__ void take_time(unsigned cycles, unsigned* last_ran) {
  const auto start = static_cast<unsigned>(clock());
  while (static_cast<unsigned>(clock()) - start < cycles) continue;
  if (blockIdx.x == blocks - 1) atomicAdd(last_ran, 1U);
}

__global__ void unmarked(unsigned cycles, unsigned* last_ran) { take_time(cycles, last_ran); }

__global__ void marked(warpdog::watch watch, unsigned cycles, unsigned* last_ran) {
  const warpdog::block self(watch);
  take_time(cycles, last_ran);
}

}  // namespace

void marks() {
  const warpdog::owner<warpdog::watch> watch;
  const support::device_array<unsigned> last_ran(1);
  int kilohertz = 0;
  support::check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0));
  const unsigned cycles = static_cast<unsigned>(kilohertz) * block_us / 1000;
  compare({"marks", blocks, 1000, [&] { return take(last_ran, threads); }},
          {"warpdog", marked, [&] { marked<<<blocks, threads>>>(watch, cycles, last_ran.data()); }},
          {{"no marks", unmarked, [&] { unmarked<<<blocks, threads>>>(cycles, last_ran.data()); }}});
}

}  // namespace bench
