// The centroid step of k-means, with each cluster's sums in shared memory. This file uses nothing of warpdog's: it is
// compiled with `-include warpdog/check_syncthreads.hpp`.
//
// The mistake: a __syncthreads() in the branch for threads that have a point. The others go on to the next one, so
// nothing hangs, and the sums are read too early.
// The repair: the barrier stands outside the branch.
#include <random>

#include "support.hpp"

constexpr unsigned threads = 128, clusters = 4;

struct point {
  int x, y;
  unsigned cluster;
};

// For each cluster: the sum of x, the sum of y, and the number of points.
constexpr unsigned sum_count = 3 * clusters;

template <bool Broken>
__global__ void centroids(const point* points, unsigned count, int* totals) {
  __shared__ int sums[sum_count];
  const unsigned i = blockIdx.x * threads + threadIdx.x;
  if (threadIdx.x < sum_count) sums[threadIdx.x] = 0;
  if (!Broken) __syncthreads();
  if (i < count) {
    if (Broken) __syncthreads();
    int* mine = sums + std::size_t{3} * points[i].cluster;
    atomicAdd(mine, points[i].x);
    atomicAdd(mine + 1, points[i].y);
    atomicAdd(mine + 2, 1);
  }
  __syncthreads();
  if (threadIdx.x < sum_count) atomicAdd(totals + threadIdx.x, sums[threadIdx.x]);
}

bool example(const support::options& options) {
  // The last block has points for only half of its threads.
  constexpr unsigned blocks = 8, count = blocks * threads - threads / 2;
  std::minstd_rand random(1);
  std::vector<point> points;
  std::vector<int> expected(sum_count);
  for (unsigned i = 0; i < count; ++i) {
    const unsigned cluster = random() % clusters;
    const auto near = [&](unsigned centre) { return static_cast<int>(centre * 100 + random() % 50); };
    points.push_back({near(cluster % 2), near(cluster / 2), cluster});
    int* sums = expected.data() + std::size_t{3} * cluster;
    sums[0] += points.back().x;
    sums[1] += points.back().y;
    ++sums[2];
  }

  const support::device_array<point> on_device(points);
  const support::device_array<int> totals(sum_count);
  const auto kernel = options.broken ? centroids<true> : centroids<false>;
  kernel<<<blocks, threads>>>(on_device.data(), count, totals.data());
  support::check(cudaDeviceSynchronize());
  const std::vector<int> found = totals.to_host();
  for (unsigned i = 0; i < sum_count; i += 3)
    std::printf("centroid (%.1f, %.1f)\n", 1.0 * found[i] / found[i + 2], 1.0 * found[i + 1] / found[i + 2]);
  return found == expected;
}

int main(int argc, char** argv) { return support::run(argc, argv, "kmeans [--broken]", example); }
