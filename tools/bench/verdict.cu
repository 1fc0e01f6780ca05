// The time from a stall to its verdict, as the program sees it: from the launch of a kernel that deadlocks at once to
// the stall_error. Start it with `warpdog run --on-stall recover`.
#include <algorithm>
#include <chrono>

#include <warpdog/warpdog.hpp>

#include "../../examples/support.hpp"

constexpr unsigned repeats = 11, nobody = ~0U;

__global__ void __launch_bounds__(1024, 2)
    meet(warpdog::watch watch, warpdog::ref<warpdog::grid_barrier> shared, unsigned absent) {
  warpdog::block self(watch, warpdog::on_stall::recover);
  warpdog::grid_barrier barrier(self, shared);
  if (blockIdx.x != absent) barrier.arrive_and_wait();
}

void measure(const char* what, unsigned blocks, unsigned threads, unsigned absent) {
  const warpdog::owner<warpdog::watch> watch;
  const warpdog::owner<warpdog::grid_barrier> barrier("bench");
  std::vector<double> times;
  while (times.size() < repeats) {
    warpdog::launch(meet, {blocks, threads}, watch, barrier, absent);
    const auto start = std::chrono::steady_clock::now();
    try {
      warpdog::synchronize();
      throw std::logic_error("the kernel did not stall");
    } catch (const warpdog::stall_error&) {
      times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    warpdog::reset();
  }
  std::sort(times.begin(), times.end());
  std::printf("%-16s %8u blocks x %4u threads  %6.1f ms (%.1f-%.1f)\n", what, blocks, threads, times[repeats / 2],
              times.front(), times.back());
}

int main() {
  try {
    std::printf("from stall to verdict: median (least-most) of %u\n", repeats);
    const warpdog::occupancy large = warpdog::occupancy_of(meet, 1024);
    measure("exited-early", large.sms, 128, 1);
    measure("exited-early", warpdog::occupancy_of(meet, 32).blocks(), 32, 1);
    measure("never-scheduled", large.blocks() * 3 / 2, 1024, nobody);
    measure("never-scheduled", 1'000'000, 128, nobody);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
