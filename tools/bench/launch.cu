// launch [default]: the time of an empty launch, in a stream of its own or the default one. Run it bare and under
// `warpdog run`, and compare.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

__global__ void nothing() {}

int main(int argc, char** /*argv*/) {
  cudaStream_t stream = nullptr;
  if (argc == 1 && cudaStreamCreate(&stream) != cudaSuccess) return 1;
  constexpr int launches = 10'000, repeats = 7;
  std::vector<double> times;
  while (times.size() < repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; ++i) nothing<<<1, 1, 0, stream>>>();
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
                    launches);
  }
  std::sort(times.begin(), times.end());
  std::printf("%.2f\n", times[repeats / 2]);
}
