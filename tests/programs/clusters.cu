// A kernel whose clusters leave some SMs empty. It needs sm_90.
#include "scenario.hpp"

constexpr unsigned cluster = 8, threads = 1024;

__global__ void __cluster_dims__(cluster) __launch_bounds__(threads, 2)
    meet(warpdog::watch watch, ref<warpdog::grid_barrier> shared) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  barrier.arrive_and_wait();  // root
}

void one_too_many(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barrier("all");
  const unsigned room = warpdog::occupancy_of(meet, threads).blocks();
  std::printf("room %u\n", room);
  const auto launch = [&](unsigned blocks, warpdog::residency together) {
    warpdog::launch(meet, {blocks, threads, 0, nullptr, together}, watch, barrier);
  };
  try {
    launch(room + cluster, broken ? warpdog::residency::any : warpdog::residency::required);
  } catch (const warpdog::launch_error& refused) {
    std::puts(refused.what());
    launch(refused.fitting(), warpdog::residency::required);
  }
  warpdog::synchronize();
}

int main(int argc, char** argv) { return run_scenario(argc, argv, {{"one_too_many", one_too_many}}); }
