// A series sum. Blocks add their part to one total in index order, so that the rounding is the same on every run.
//
// The mistake: every thread polls for the block's turn, but thread 0 passes it on without waiting for the others,
// so a slower warp misses it.
// The repair: a turnstile, which passes the turn when the whole block is done, and a ticket in place of blockIdx.
#include <warpdog/warpdog.hpp>

#include "support.hpp"

constexpr unsigned threads = 64;

// Each thread sums a stretch of 1/n^2. The second warp's is longer.
constexpr unsigned short_stretch = 1, long_stretch = 255;

__host__ __device__ double stretch_sum(unsigned block, unsigned thread) {
  const unsigned before = thread < 32 ? thread * short_stretch : 32 * short_stretch + (thread - 32) * long_stretch;
  const double first = 1 + 32.0 * (short_stretch + long_stretch) * block + before;
  double sum = 0;
  for (unsigned i = 0; i < (thread < 32 ? short_stretch : long_stretch); ++i) sum += 1 / ((first + i) * (first + i));
  return sum;
}

__global__ void sum_by_hand(warpdog::watch watch, volatile unsigned* turn, double* total) {
  warpdog::block self(watch);
  const double mine = stretch_sum(blockIdx.x, threadIdx.x);
  const auto my_turn = [&] { return *turn == blockIdx.x; };
  warpdog::wait_until(self, "turn", my_turn, warpdog::blocks::all());
  atomicAdd(total, mine);
  __threadfence();
  if (threadIdx.x == 0) *turn = blockIdx.x + 1;
}

__global__ void sum_in_order(warpdog::watch watch, warpdog::ref<warpdog::turnstile> order, double* total) {
  warpdog::block self(watch);
  warpdog::turnstile turnstile(self, order);
  __shared__ double parts[threads];
  const unsigned index = turnstile.ticket();
  parts[threadIdx.x] = stretch_sum(index, threadIdx.x);
  __syncthreads();
  double sum = 0;
  if (threadIdx.x == 0)
    for (const double part : parts) sum += part;
  turnstile.acquire(index);
  if (threadIdx.x == 0) *total += sum;
  turnstile.release();
}

double sum_on_cpu(unsigned blocks) {
  double total = 0;
  for (unsigned block = 0; block < blocks; ++block) {
    double sum = 0;
    for (unsigned thread = 0; thread < threads; ++thread) sum += stretch_sum(block, thread);
    total += sum;
  }
  return total;
}

bool example(const support::options& options) {
  const unsigned blocks = options.blocks != 0 ? options.blocks : 48;
  const warpdog::owner<warpdog::watch> watch(blocks);
  const warpdog::owner<warpdog::turnstile> order("order");
  const support::device_array<unsigned> turn(1);
  const support::device_array<double> total(1);
  if (options.broken)
    warpdog::launch(sum_by_hand, {blocks, threads}, watch, turn.data(), total.data());
  else
    warpdog::launch(sum_in_order, {blocks, threads}, watch, order, total.data());
  warpdog::synchronize();
  const double found = total.to_host().front();
  std::printf("%u blocks sum to %.17g\n", blocks, found);
  return found == sum_on_cpu(blocks);
}

int main(int argc, char** argv) { return support::run(argc, argv, "series_sum [--broken] [--blocks N]", example); }
