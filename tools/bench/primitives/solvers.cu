// Whole programs: Jacobi relaxation, and the image registration of the examples, each for a fixed number of steps.
#include <memory>

#include "../../../examples/registration/alignment.hpp"
#include "../../../examples/registration/image.hpp"
#include "grids.hpp"

namespace bench {
namespace {

constexpr unsigned threads = 1024, steps = 400;
constexpr int side = 512, cells = side * side, most_kept = 8;

template <class Visit>
__device__ void for_each_cell(Visit visit) {
  const auto stride = static_cast<int>(gridDim.x * threads);
  int nth = 0;
  for (auto cell = static_cast<int>(blockIdx.x * threads + threadIdx.x); cell < cells; cell += stride)
    visit(cell, nth++);
}

// One launch for each step, replayed from a CUDA graph.
template <class... Parameters, class... Arguments>
contender stepwise(void (*kernel)(unsigned, Parameters...), unsigned blocks, Arguments... arguments) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  support::check(cudaStreamCreate(&stream));
  support::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (unsigned step = 0; step < steps; ++step) kernel<<<blocks, threads, 0, stream>>>(step, arguments...);
  support::check(cudaStreamEndCapture(stream, &graph));
  support::check(cudaGraphInstantiate(&replay, graph, 0));
  support::check(cudaGraphDestroy(graph));
  support::check(cudaStreamDestroy(stream));
  const std::shared_ptr<CUgraphExec_st> owned(replay, cudaGraphExecDestroy);
  return {"launches in a graph", kernel, [owned] { support::check(cudaGraphLaunch(owned.get(), nullptr)); }};
}

// A plate with a hot rim. Even steps read the first half of `heat`, and odd ones the second.
__host__ __device__ void relax(float* heat, unsigned step, int cell) {
  const float* from = heat + step % 2 * cells;
  const bool is_rim = cell < side || cell >= cells - side || cell % side == 0 || cell % side == side - 1;
  heat[(1 - step % 2) * cells + cell] =
      is_rim ? 1 : (from[cell - 1] + from[cell + 1] + from[cell - side] + from[cell + side]) / 4;
}

__global__ void __launch_bounds__(threads, 1) jacobi_step(unsigned step, float* heat) {
  for_each_cell([&](int cell, int /*nth*/) { relax(heat, step, cell); });
}

template <class Grid>
__global__ void __launch_bounds__(threads, 1) jacobi(Grid grid, float* heat) {
  grid.run([&](auto sync, auto /*sum*/) {
#pragma unroll 1
    for (unsigned step = 0; step < steps; ++step) {
      for_each_cell([&](int cell, int /*nth*/) { relax(heat, step, cell); });
      sync();
    }
  });
}

template <class Grid>
__global__ void __launch_bounds__(threads, 1) align(Grid grid, picture fixed, picture moving, shift* result) {
  grid.run([&](auto /*sync*/, auto sum) {
    __shared__ float kept[most_kept][threads];
    for_each_cell([&](int cell, int nth) { kept[nth][threadIdx.x] = fixed.pixels[cell]; });
    shift by;
#pragma unroll 1
    for (unsigned step = 0; step < steps; ++step) {
      mismatch distance{};
      for_each_cell([&](int cell, int nth) {
        distance = distance + compare(kept[nth][threadIdx.x], moving, cell % side, cell / side, by);
      });
      by = improve(by, sum(distance, step));
    }
    if (blockIdx.x == 0 && threadIdx.x == 0) *result = by;
  });
}

// `shifts` and `totals` have an entry for each step.
__global__ void __launch_bounds__(threads, 1)
    align_step(unsigned step, picture fixed, picture moving, shift* shifts, mismatch* totals, shift* result) {
  const shift by = step == 0 ? shift{} : improve(shifts[step - 1], totals[step - 1]);
  mismatch distance{};
  for_each_cell([&](int cell, int /*nth*/) {
    distance = distance + compare(fixed.pixels[cell], moving, cell % side, cell / side, by);
  });
  add_block_to(totals + step, distance);
  if (blockIdx.x == 0 && threadIdx.x == 0) *result = shifts[step] = by;
}

void compare_jacobi(const warpdog_owners& ours, unsigned blocks) {
  std::vector<float> expected(2 * cells);
  const support::device_array<float> heat(expected);
  for (unsigned step = 0; step < steps; ++step)
    for (int cell = 0; cell < cells; ++cell) relax(expected.data(), step, cell);
  const auto is_right = [&] {
    const std::vector<float> found = heat.to_host();
    support::check(cudaMemset(heat.data(), 0, sizeof(float) * 2 * cells));
    return found == expected;
  };
  compare({"Jacobi", blocks, steps, is_right},
          resident("warpdog", jacobi<with_warpdog>, blocks, threads, ours.argument, heat.data()),
          {resident("grid.sync()", jacobi<with_grid_sync>, blocks, threads, with_grid_sync{}, heat.data()),
           stepwise(jacobi_step, blocks, heat.data())});
}

void compare_registration(const warpdog_owners& ours, unsigned blocks) {
  if (blocks * threads * most_kept < cells) return (void)std::puts("registration is skipped: this GPU is too small");
  const image first = make_scene(side, 0, 0), second = make_scene(side, 2.5, -1.25);
  const shift expected = align_on_cpu({first.pixels.data(), side, side}, {second.pixels.data(), side, side});
  const support::device_array<float> fixed_pixels(first.pixels), moving_pixels(second.pixels),
      ring(with_grid_sync::floats);
  const support::device_array<shift> shifts(steps), result(1);
  const support::device_array<mismatch> totals(steps);
  const picture fixed{fixed_pixels.data(), side, side}, moving{moving_pixels.data(), side, side};
  const auto is_right = [&] {
    const shift found = result.to_host().front();
    support::check(cudaMemset(totals.data(), 0, sizeof(mismatch) * steps));
    support::check(cudaMemset(result.data(), 0, sizeof(shift)));
    return std::hypot(found.x - expected.x, found.y - expected.y) < 3 * close_enough;
  };
  compare({"registration", blocks, steps, is_right},
          resident("warpdog", align<with_warpdog>, blocks, threads, ours.argument, fixed, moving, result.data()),
          {resident("atomic, grid.sync()", align<with_grid_sync>, blocks, threads, with_grid_sync{ring.data()}, fixed,
                    moving, result.data()),
           stepwise(align_step, blocks, fixed, moving, shifts.data(), totals.data(), result.data())});
}

}  // namespace

void solvers() {
  const warpdog_owners ours;
  compare_jacobi(ours, sm_count());
  compare_registration(ours, sm_count());
}

}  // namespace bench
