// The CPU executor: barrier crossings a second beside the operating system's threads, its memory as grids grow, and
// the time of kernels that do not synchronise.
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

__global__ void cross(unsigned rounds) {
  __shared__ unsigned cells[1024];
  for (unsigned round = 0; round < rounds; ++round) {
    cells[threadIdx.x] = round;
    __syncthreads();
  }
}

__global__ void add(float* to, const float* from, unsigned count) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) to[i] += from[i];
}

__global__ void multiply(float* product, const float* factor, unsigned side) {
  float sum = 0;
  for (unsigned i = 0; i < side; ++i) sum += factor[blockIdx.x * side + i] * factor[i * side + threadIdx.x];
  product[blockIdx.x * side + threadIdx.x] = sum;
}

namespace {

template <class Work>
double millions_a_second(double crossings, Work work) {
  std::vector<double> rates;
  while (rates.size() < 5) {
    const auto start = std::chrono::steady_clock::now();
    work();
    rates.push_back(crossings /
                    std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(rates.begin(), rates.end());
  return rates[2];
}

void run(unsigned blocks, unsigned threads, unsigned rounds) {
  cross<<<blocks, threads>>>(rounds);
  if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
}

void run_on_system_threads(unsigned threads, unsigned rounds) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, threads);
  std::vector<std::jthread> all(threads);
  for (std::jthread& thread : all)
    thread = std::jthread([&] {
      for (unsigned round = 0; round < rounds; ++round) pthread_barrier_wait(&barrier);
    });
}

void time_arithmetic(double peer) {
  constexpr unsigned count = 1 << 22, side = 320;
  float *to = nullptr, *from = nullptr;
  if (cudaMalloc(&to, count * sizeof *to) != cudaSuccess || cudaMalloc(&from, count * sizeof *from) != cudaSuccess)
    std::exit(1);
  const auto time = [peer](const char* name, double steps, auto launch) {
    const double rate = millions_a_second(steps, [&] {
      launch();
      if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
    });
    std::printf("%-28s %6.1f, ratio %.0f\n", name, rate, rate / peer);
  };
  std::puts("\nmillions of additions a second, in kernels that do not synchronise");
  time("one for each thread", count, [&] { add<<<count / 256, 256>>>(to, from, count); });
  time("in a grid-stride loop", count, [&] { add<<<4, 64>>>(to, from, count); });
  time("in a product of matrices", 1.0 * side * side * side, [&] { multiply<<<side, side>>>(to, from, side); });
}

}  // namespace

int main() {
  cpu_set_t one_core{};
  CPU_SET(sched_getcpu(), &one_core);
  sched_setaffinity(0, sizeof one_core, &one_core);

  std::puts("blocks of 256 threads   peak MiB");
  for (const unsigned blocks : {1U, 32U, 1000U, 100'000U}) {
    run(blocks, 256, 1);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%21u %10ld\n", blocks, usage.ru_maxrss / 1024);
  }
  const double peer = millions_a_second(256 * 300, [] { run_on_system_threads(256, 300); });
  std::printf("\nmillions of barrier crossings a second; 256 system threads at a pthread barrier make %.2f\n", peer);
  for (const unsigned threads : {32U, 256U, 1024U}) {
    const double rate = millions_a_second(8192 * 500, [&] { run(8192 / threads, threads, 500); });
    std::printf("%4u blocks of %4u threads %6.1f, ratio %.0f\n", 8192 / threads, threads, rate, rate / peer);
  }
  time_arithmetic(peer);
}
