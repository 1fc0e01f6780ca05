// launch [WAIT PASS]: prints the median microseconds of an empty launch by each route, with the route's name. With two
// pipes, it reads a line before each round and writes one after it, so that copies can take turns, all on one core.
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>

#include "../../examples/support.hpp"

using support::check;

__global__ void nothing() {}

__global__ void hold(const volatile int* go) {
  while (*go == 0) continue;
}

constexpr int rounds = 11;

struct Route {
  const char* name;
  std::function<double()> time;
  std::array<double, rounds> times{};
};

template <class Work>
double microseconds_for(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  check(cudaDeviceSynchronize());
  check(cudaGetLastError());
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

template <class Launch>
Route on_host(const char* name, Launch launch) {
  const auto time = [=](int launches) {
    const auto all = [&] {
      for (int i = 0; i < launches; ++i) launch(i);
    };
    return microseconds_for(all) / launches;
  };
  // The first few bring the context back onto the GPU. The rest last long enough to meet the log's own thread.
  return {name, [=] {
            time(200);
            return time(5000);
          }};
}

double time_on_gpu(volatile int* go) {
  // So few that they fit into the stream's queue.
  constexpr int launches = 200;
  *go = 0;
  hold<<<1, 1>>>(go);
  for (int i = 0; i < launches; ++i) nothing<<<1, 1>>>();
  return microseconds_for([&] { *go = 1; }) / launches;
}

// Only this thread moves: cores differ by more than what is measured.
void keep_to_the_last_core() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  for (int core = 0; CPU_COUNT(&cores) > 1; ++core) CPU_CLR(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

void measure(std::istream& wait, std::ostream& pass) {
  std::array<cudaStream_t, 2> streams{};
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));
  volatile int* go = nullptr;
  check(cudaMallocHost(const_cast<int**>(&go), sizeof(int)));

  std::array routes = {
      on_host("created-stream", [&](int /*i*/) { nothing<<<1, 1, 0, streams[0]>>>(); }),
      on_host("default-stream", [](int /*i*/) { nothing<<<1, 1>>>(); }),
      on_host("cooperative", [](int /*i*/) { check(cudaLaunchCooperativeKernel(nothing, 1, 1, nullptr)); }),
      on_host("two-streams", [&](int i) { nothing<<<1, 1, 0, streams[i % 2]>>>(); }),
      Route{"on-the-GPU", [&] { return time_on_gpu(go); }}};
  microseconds_for([] { nothing<<<1, 1>>>(); });
  keep_to_the_last_core();
  for (int round = 0; round < rounds; ++round) {
    wait.get();
    for (Route& route : routes) route.times[round] = route.time();
    pass << '\n' << std::flush;
  }
  for (Route& route : routes) {
    std::sort(route.times.begin(), route.times.end());
    std::printf("%s %.3f\n", route.name, route.times[rounds / 2]);
  }
}

int main(int argc, char** argv) {
  try {
    std::fstream wait, pass;
    if (argc == 3) {
      wait.open(argv[1]);
      pass.open(argv[2]);
    }
    measure(wait, pass);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
