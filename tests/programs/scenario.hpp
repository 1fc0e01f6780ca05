// The frame of a test program: `PROGRAM SCENARIO [broken]`. A scenario that is not broken checks its own results.
// A comment `root` marks the line that a report must name.
#pragma once

#include <unistd.h>

#include <functional>
#include <map>

#include <warpdog/warpdog.hpp>

#include "../../examples/support.hpp"

using support::check;
using support::device_array;
using warpdog::owner;
using warpdog::ref;
using warpdog::scope;

inline void expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("expected " + what);
}

inline void expect_equal(unsigned long long found, unsigned long long wanted) {
  expect(found == wanted, std::to_string(wanted) + ", not " + std::to_string(found));
}

// Takes this long by the device's clock, and shows no sign of life.
__device__ inline void pause_us(unsigned long long us) {
  const auto until = warpdog::detail::now() + us * 1000;
  while (warpdog::detail::now() < until) __nanosleep(us < 100 ? static_cast<unsigned>(us) * 100 : 100'000);
}

// Takes this long, and beats.
__device__ inline void work_ms(warpdog::block& self, unsigned ms) {
  for (unsigned step = 0; step < ms; ++step) {
    pause_us(1000);
    self.progress(step);
  }
}

// Several times the stall timeout that the tests use.
constexpr unsigned slow_ms = 900, for_ever_ms = 600'000;

class stream {
 public:
  stream() { check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  ~stream() { cudaStreamDestroy(handle_); }

  operator cudaStream_t() const { return handle_; }

 private:
  cudaStream_t handle_ = nullptr;
};

// Loading a kernel at its first launch may wait for those that run, so kernels that need each other are loaded first.
template <class... Kernels>
void load(Kernels... kernels) {
  (warpdog::occupancy_of(kernels, 1), ...);
}

inline int run_scenario(int argc, char** argv, const std::map<std::string, std::function<void(bool)>>& scenarios) {
  // No deliberate hang outlives its test.
  alarm(std::getenv("ROUNDS") != nullptr ? 200 : 60);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    expect(argc >= 2 && scenarios.find(argv[1]) != scenarios.end(), "the name of a scenario");
    scenarios.at(argv[1])(argc > 2 && std::string(argv[2]) == "broken");
    check(cudaDeviceSynchronize());
    std::puts("passed");
    return 0;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
