// An LU decomposition in which the rows of a 2-D grid take turns: row k of the grid eliminates column k of the
// matrix, and its blocks share the matrix's rows. Compiled with `-include warpdog/check_syncthreads.hpp`.
//
// The mistake: a loop around __syncthreads() waits for the turn, but only thread 0 clears its own copy of the flag,
// so the others stay in the loop.
// The repair: a turnstile that admits a row at a time, with tickets, so that blocks may start in any order.
#include <cmath>

#include <warpdog/warpdog.hpp>

#include "support.hpp"

constexpr unsigned order = 24, blocks_per_row = 3, threads = 64;

// Leaves L below the diagonal and U on and above it.
__host__ __device__ void eliminate(double* matrix, unsigned pivot, unsigned row) {
  if (row <= pivot || row >= order) return;
  const double factor = matrix[row * order + pivot] /= matrix[pivot * order + pivot];
  for (unsigned column = pivot + 1; column < order; ++column)
    matrix[row * order + column] -= factor * matrix[pivot * order + column];
}

__global__ void decompose_by_hand(double* matrix, unsigned* finished) {
  bool waiting = true;
  while (waiting) {
    if (threadIdx.x == 0 && atomicAdd(finished, 0U) >= blockIdx.y * gridDim.x) waiting = false;
    __syncthreads();
  }
  eliminate(matrix, blockIdx.y, threadIdx.x * gridDim.x + blockIdx.x);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(finished, 1U);
}

__global__ void decompose_in_turn(warpdog::watch watch, warpdog::ref<warpdog::turnstile> pivots, double* matrix) {
  warpdog::block self(watch);
  warpdog::turnstile turnstile(self, pivots, warpdog::turns::by_row());
  const unsigned index = turnstile.ticket();
  turnstile.acquire(index);
  eliminate(matrix, index / gridDim.x, threadIdx.x * gridDim.x + index % gridDim.x);
  turnstile.release();
}

bool example(const support::options& options) {
  std::vector<double> expected;
  for (unsigned row = 0; row < order; ++row)
    for (unsigned column = 0; column < order; ++column)
      expected.push_back(row == column ? order : std::sin(row * 3.0 + column * column));

  const warpdog::owner<warpdog::watch> watch;
  const warpdog::owner<warpdog::turnstile> pivots("pivot");
  const support::device_array<double> matrix(expected);
  const support::device_array<unsigned> finished(1);
  const dim3 grid(blocks_per_row, order - 1);
  if (options.broken)
    warpdog::launch(decompose_by_hand, {grid, threads}, matrix.data(), finished.data());
  else
    warpdog::launch(decompose_in_turn, {grid, threads}, watch, pivots, matrix.data());
  warpdog::synchronize();

  for (unsigned pivot = 0; pivot < order; ++pivot)
    for (unsigned row = 0; row < order; ++row) eliminate(expected.data(), pivot, row);
  const std::vector<double> found = matrix.to_host();
  std::printf("decomposed a %u x %u matrix\n", order, order);
  return std::equal(found.begin(), found.end(), expected.begin(),
                    [](double a, double b) { return std::abs(a - b) < 1e-12; });
}

int main(int argc, char** argv) { return support::run(argc, argv, "decomposition [--broken]", example); }
