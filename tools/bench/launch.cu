// Microseconds per empty launch: in a created stream, in the default one, cooperative in the default one, and on the
// GPU when the launches are already queued. Run it bare and under `warpdog run`, and compare.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "../../examples/support.hpp"

using support::check;

__global__ void nothing() {}

__global__ void hold(const volatile int* go) {
  while (*go == 0) continue;
}

template <class Prepare, class Work>
void print_median(int launches, Prepare prepare, Work work) {
  std::array<double, 7> times{};
  for (double& time : times) {
    prepare();
    const auto start = std::chrono::steady_clock::now();
    work();
    check(cudaDeviceSynchronize());
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches;
  }
  check(cudaGetLastError());
  std::sort(times.begin(), times.end());
  std::printf("%.3f ", times[times.size() / 2]);
}

template <class Launch>
void time_on_host(Launch launch) {
  constexpr int launches = 5000;
  print_median(
      launches, [] {},
      [&] {
        for (int i = 0; i < launches; ++i) launch();
      });
}

void time_on_gpu() {
  // So few that they fit into the stream's queue.
  constexpr int launches = 200;
  volatile int* go = nullptr;
  check(cudaMallocHost(const_cast<int**>(&go), sizeof(int)));
  print_median(
      launches,
      [&] {
        *go = 0;
        hold<<<1, 1>>>(go);
        for (int i = 0; i < launches; ++i) nothing<<<1, 1>>>();
      },
      [&] { *go = 1; });
}

int main() {
  try {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream));
    time_on_host([&] { nothing<<<1, 1, 0, stream>>>(); });
    time_on_host([] { nothing<<<1, 1>>>(); });
    time_on_host([] { check(cudaLaunchCooperativeKernel(nothing, 1, 1, nullptr)); });
    time_on_gpu();
    std::puts("");
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
