// A barrier made of flags. In each step every block of a 2-D grid mixes its cell with its neighbours', so all must
// have finished the step before.
//
// The mistake: each block raises a flag and a master block counts them, in a grid larger than the device holds.
// The repair: for_each_block, in which the blocks that are resident do the work of all.
#include <cmath>

#include <warpdog/warpdog.hpp>

#include "support.hpp"

constexpr unsigned threads = 128, steps = 4;

// Two copies of the cells, which take turns as source and target.
struct field {
  unsigned* cells;
  unsigned width, count;

  __host__ __device__ void mix(unsigned step, unsigned cell) const {
    const unsigned* from = cells + std::size_t{step % 2} * count;
    cells[(step + 1) % 2 * count + cell] =
        3 * from[cell] + from[(cell + 1) % count] + 7 * from[(cell + count - width) % count];
  }
};

__global__ void mix_with_flags(warpdog::watch watch, field state, volatile unsigned* flags, volatile unsigned* go) {
  warpdog::block self(watch);
  const unsigned me = warpdog::block::index();
  for (unsigned step = 0; step < steps; ++step) {
    if (threadIdx.x == 0) {
      state.mix(step, me);
      __threadfence();
      flags[me] = step + 1;
    }
    unsigned counted = 0;
    const auto all_raised = [&] {
      while (counted < state.count && flags[counted] > step) ++counted;
      return counted == state.count;
    };
    const auto released = [&] { return *go > step; };
    if (me == 0) {
      warpdog::wait_until(self, "all flags", all_raised, warpdog::blocks::all(), warpdog::scope::block);
      __threadfence();
      *go = step + 1;
    } else {
      warpdog::wait_until(self, "go", released, warpdog::blocks::one(0), warpdog::scope::block);
      __threadfence();
    }
  }
}

__global__ void mix_in_phases(warpdog::watch watch, field state, warpdog::ref<warpdog::resident_grid> workers) {
  warpdog::block self(watch);
  warpdog::resident_grid grid(self, workers);
  if (!grid.joined()) return;
  for (unsigned step = 0; step < steps; ++step) {
    grid.for_each_block(state.count, [&](warpdog::logical_block block) {
      if (threadIdx.x == 0) state.mix(step, block.index);
    });
  }
}

bool example(const support::options& options) {
  const unsigned count =
      options.blocks != 0 ? options.blocks : 2 * warpdog::occupancy_of(mix_with_flags, threads).blocks();
  auto height = static_cast<unsigned>(std::sqrt(count));
  while (count % height != 0) --height;
  const dim3 grid(count / height, height);

  std::vector<unsigned> expected(std::size_t{2} * count);
  for (unsigned cell = 0; cell < count; ++cell) expected[cell] = cell * cell + 1;
  const warpdog::owner<warpdog::watch> watch(count);
  const warpdog::owner<warpdog::resident_grid> workers("step");
  const support::device_array<unsigned> cells(expected), flags(count), go(1);
  const field state{cells.data(), grid.x, count};
  if (options.broken)
    warpdog::launch(mix_with_flags, {grid, threads}, watch, state, flags.data(), go.data());
  else
    warpdog::launch(mix_in_phases, {grid, threads}, watch, state, workers);
  warpdog::synchronize();

  std::printf("%u x %u blocks took %u steps together\n", grid.x, grid.y, steps);
  for (unsigned step = 0; step < steps; ++step)
    for (unsigned cell = 0; cell < count; ++cell) field{expected.data(), grid.x, count}.mix(step, cell);
  return cells.to_host() == expected;
}

int main(int argc, char** argv) { return support::run(argc, argv, "flag_barrier [--broken] [--blocks N]", example); }
