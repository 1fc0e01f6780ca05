// Processes for a daemon to watch.
#include <cmath>

#include "scenario.hpp"

using warpdog::grid_barrier;

__global__ void exchange(warpdog::watch watch, ref<grid_barrier> shared, bool one_leaves, unsigned rounds) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  if (one_leaves && blockIdx.x == 1) return;
  for (unsigned round = 0; round < rounds; ++round) {
    barrier.arrive_and_wait();  // root
    if (rounds > 1) pause_us(1000);
  }
}

__global__ void other_exchange(warpdog::watch watch, ref<grid_barrier> shared) {
  warpdog::block self(watch);
  if (blockIdx.x != 0) grid_barrier(self, shared).arrive_and_wait();  // other
}

std::string variable(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

// It is watched from before it says "ready", and goes on once the file that GO names is there.
// Hundreds run at once, so it is frugal: on the executor, naming a kernel means reading the program's symbols.
void on_signal(bool broken) {
  const owner<warpdog::watch> watch(3);
  const owner<grid_barrier> barrier(variable("LABEL"));
  load(exchange, other_exchange);
  std::puts("ready");
  while (!variable("GO").empty() && access(variable("GO").c_str(), F_OK) != 0) usleep(50'000);
  if (!variable("RANK").empty() && variable("RANK") == variable("ODD_RANK"))
    warpdog::launch(other_exchange, {3, 32}, watch, barrier);
  else if (broken)
    warpdog::launch(exchange, {3, 32}, watch, barrier, true, 1U);
  else
    exchange<<<3, 32>>>(watch, barrier, false, 1U);
  warpdog::synchronize();
}

void busy(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("step");
  warpdog::launch(exchange, {6, 32}, watch, barrier, false, 30'000U);
  warpdog::synchronize();
}

__global__ void straggle(warpdog::watch watch, ref<grid_barrier> shared, unsigned ms) {
  warpdog::block self(watch);
  if (blockIdx.x == 2) pause_us(ms * 1000ULL);
  grid_barrier(self, shared).arrive_and_wait();  // root
}

// It is silent for long enough to be suspected, and then leaves without cleaning up.
void straggler(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("step");
  warpdog::launch(straggle, {4, 32}, watch, barrier, broken ? for_ever_ms : 2000);
  warpdog::synchronize();
  _exit(0);
}

// A slow step, and then one that never ends.
void slow_then_dead(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("step");
  for (const unsigned ms : {1500U, for_ever_ms}) {
    warpdog::launch(straggle, {4, 32}, watch, barrier, ms);
    warpdog::synchronize();
    sleep(1);
  }
}

__global__ void __launch_bounds__(1024, 2) crowd(warpdog::watch watch, ref<grid_barrier> shared) {
  warpdog::block self(watch);
  grid_barrier(self, shared).arrive_and_wait();  // root
}

void million(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("all");
  warpdog::launch(crowd, {1'000'000, 128}, watch, barrier);
  warpdog::synchronize();
}

// The broken one's error is not a number, so it never gets small enough.
__global__ void solve(warpdog::watch watch, ref<grid_barrier> shared, float rate) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  for (float error = 1; !(error < 1e-4F); pause_us(1000)) error = barrier.reduce(error * rate / 2, warpdog::plus{});
}

void solver(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<grid_barrier> barrier("error");
  solve<<<2, 1>>>(watch, barrier, broken ? std::nanf("") : 0.99F);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"on_signal", on_signal},
                       {"busy", busy},
                       {"straggler", straggler},
                       {"slow_then_dead", slow_then_dead},
                       {"million", million},
                       {"solver", solver}});
}
