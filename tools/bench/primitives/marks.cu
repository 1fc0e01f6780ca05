// The marks that `warpdog::block` makes at the start and the exit of many short blocks.
#include <warpdog/block.hpp>
#include <warpdog/owner.hpp>

#include "compare.hpp"

namespace bench {
namespace {

constexpr unsigned blocks = 1'000'000, threads = 128, block_us = 5;
// Sixteen warps share a scheduler, which starts a multiplication every other cycle.
constexpr unsigned cycles_per_step = 32;

// Either watches the clock, so that all else adds to its time, or computes, so that the others fill its pauses.
template <bool Computes>
__device__ void take_time(unsigned cycles, unsigned* last_ran) {
  auto value = static_cast<unsigned>(clock());
  if (Computes) {
#pragma unroll 32
    for (unsigned step = 0; step < cycles / cycles_per_step; ++step) value = value * value + threadIdx.x;
  } else {
    while (static_cast<unsigned>(clock()) - value < cycles) continue;
  }
  if (blockIdx.x == blocks - 1) atomicAdd(last_ran, 1U);
  // So that the work has a result.
  if (value == cycles) last_ran[1] = value;
}

template <bool Computes>
__global__ void unmarked(unsigned cycles, unsigned* last_ran) {
  take_time<Computes>(cycles, last_ran);
}

template <bool Computes>
__global__ void marked(warpdog::watch watch, unsigned cycles, unsigned* last_ran) {
  const warpdog::block self(watch);
  take_time<Computes>(cycles, last_ran);
}

template <bool Computes>
void compare_marks(const char* name) {
  const warpdog::owner<warpdog::watch> watch;
  const support::device_array<unsigned> last_ran(2);
  int kilohertz = 0;
  support::check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0));
  const unsigned cycles = static_cast<unsigned>(kilohertz) * block_us / 1000;
  compare(
      {name, blocks, 1000, [&] { return take(last_ran, threads); }},
      {"warpdog", marked<Computes>, [&] { marked<Computes><<<blocks, threads>>>(watch, cycles, last_ran.data()); }},
      {{"no marks", unmarked<Computes>, [&] { unmarked<Computes><<<blocks, threads>>>(cycles, last_ran.data()); }}});
}

}  // namespace

void marks() {
  compare_marks<true>("marks, busy");
  compare_marks<false>("marks, timed");
}

}  // namespace bench
