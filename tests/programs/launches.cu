// The ways in which a healthy kernel is launched.
#include <algorithm>

#include "scenario.hpp"

using warpdog::grid_barrier;
using warpdog::layout::word;

// Counts the rounds in which the grid's total was right. Thread 0 and some others may have returned.
__global__ void add_up(warpdog::watch watch, ref<grid_barrier> shared, unsigned rounds, unsigned first,
                       unsigned* right) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  const unsigned thread = warpdog::detail::thread_index(), blocks = warpdog::block::count();
  if (thread < first) return;
  for (unsigned round = 0; round < rounds; ++round) {
    const unsigned total = barrier.reduce(warpdog::block::index() + round, warpdog::plus{});
    const unsigned wanted = (warpdog::detail::thread_count() - first) * (blocks * (blocks - 1) / 2 + blocks * round);
    if (total != wanted) return;
    if (thread == first && warpdog::block::index() == 0) ++*right;
  }
}

struct job {
  void launch(dim3 grid, dim3 block, unsigned rounds, unsigned first = 0, cudaStream_t on = nullptr) const {
    add_up<<<grid, block, 0, on>>>(watch, barrier, rounds, first, right.data());
  }

  void finish(unsigned rounds) const {
    check(cudaDeviceSynchronize());
    expect_equal(right.to_host()[0], rounds);
  }

  owner<warpdog::watch> watch;
  owner<grid_barrier> barrier{"sum"};
  device_array<unsigned> right{1};
};

void shapes(bool /*broken*/) {
  const job sum;
  unsigned rounds = 0;
  for (const dim3 grid : {dim3(1), dim3(7), dim3(3, 2), dim3(2, 2, 2)}) {
    for (const dim3 block : {dim3(1), dim3(33), dim3(8, 4, 3), dim3(512)}) {
      for (const unsigned first : {0U, 1U, 70U}) {
        if (first >= block.x * block.y * block.z) continue;
        sum.launch(grid, block, 3, first);
        rounds += 3;
      }
    }
  }
  sum.finish(rounds);
}

void graph_replays(bool /*broken*/) {
  const job sum;
  const stream on;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(on, cudaStreamCaptureModeGlobal));
  sum.launch(5, 64, 3, 0, on);
  warpdog::launch(add_up, {9, 32, 0, on}, sum.watch, sum.barrier, 2U, 0U, sum.right.data());
  check(cudaStreamEndCapture(on, &graph));
  check(cudaGraphInstantiate(&executable, graph));
  for (unsigned i = 0; i < 100; ++i) check(cudaGraphLaunch(executable, on));
  sum.finish(500);
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
}

__global__ void leave_when_told(warpdog::watch watch, ref<grid_barrier> shared, unsigned* launches, unsigned when) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  if (blockIdx.x == 1 && *launches == when) return;
  barrier.arrive_and_wait();  // root
  if (blockIdx.x == 0 && threadIdx.x == 0) ++*launches;
}

// The ledger counts launches in 16 bits, and a barrier its rounds in 13.
void stall_in_a_late_replay(bool broken) {
  constexpr unsigned each = 100, replays = 700;
  const job sum;
  const stream on;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(on, cudaStreamCaptureModeGlobal));
  for (unsigned i = 0; i < each; ++i)
    leave_when_told<<<2 + i % 2, 1, 0, on>>>(sum.watch, sum.barrier, sum.right.data(),
                                             broken ? each * replays - 1 : ~0U);
  check(cudaStreamEndCapture(on, &graph));
  check(cudaGraphInstantiate(&executable, graph));
  for (unsigned i = 0; i < replays; ++i) check(cudaGraphLaunch(executable, on));
  sum.finish(each * replays);
}

__global__ void queue_up(warpdog::watch watch, ref<warpdog::mutex> shared, unsigned* count) {
  warpdog::block self(watch);
  warpdog::mutex lock(self, shared);
  const warpdog::lock_guard guard(lock);
  ++*count;
}

void tickets_wrap(bool /*broken*/) {
  const job sum;
  const owner<warpdog::mutex> lock("lock");
  const word nearly = word{0} - 20;
  for (const unsigned counter : {0U, warpdog::layout::tickets})
    check(cudaMemcpy(lock.get().words + counter, &nearly, sizeof nearly, cudaMemcpyHostToDevice));
  queue_up<<<4, 32>>>(sum.watch, lock, sum.right.data());
  sum.finish(128);
}

void streams(bool /*broken*/) {
  const job sums[3];
  const stream on[3];
  for (unsigned turn = 0; turn < 30; ++turn) sums[turn % 3].launch(4 + turn % 5, 64, 10, 0, on[turn % 3]);
  for (const job& sum : sums) sum.finish(100);
}

// The last device can stall.
void devices(bool broken) {
  int count = 0;
  check(cudaGetDeviceCount(&count));
  std::vector<std::unique_ptr<job>> sums;
  for (int device = 0; device < count; ++device) {
    check(cudaSetDevice(device));
    const job& sum = *sums.emplace_back(std::make_unique<job>());
    leave_when_told<<<4, 32>>>(sum.watch, sum.barrier, sum.right.data(), broken && device == count - 1 ? 0 : ~0U);
  }
  for (int device = 0; device < count; ++device) {
    check(cudaSetDevice(device));
    sums[static_cast<unsigned>(device)]->finish(1);
  }
}

void refusal(bool /*broken*/) {
  const job sum;
  const unsigned room = warpdog::occupancy_of(leave_when_told, 32, 40'000).blocks();
  const auto launch = [&](unsigned blocks) {
    warpdog::launch(leave_when_told, {blocks, 32, 40'000, nullptr, warpdog::residency::required}, sum.watch,
                    sum.barrier, sum.right.data(), ~0U);
  };
  try {
    launch(room + 1);
  } catch (const warpdog::launch_error& refused) {
    std::printf("room %u\n%s\n", room, refused.what());
    launch(refused.fitting());
  }
  sum.finish(1);
}

__global__ void spread(warpdog::watch watch, ref<grid_barrier> shared, float* results) {
  warpdog::block self(watch);
  grid_barrier barrier(self, shared);
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  const float value = 1.0F / static_cast<float>(1 + id * 37 % 1001);
  const float sum = barrier.reduce(value, warpdog::plus{}), least = barrier.reduce(value, warpdog::minimum{});
  if (blockIdx.x % 2 == 1) return barrier.arrive_and_drop();
  const unsigned last = barrier.reduce(id, warpdog::maximum{});
  results[id / blockDim.x / 2 * blockDim.x + threadIdx.x] = least == 1.0F / 1001 && last == 1099 ? sum : 0;
}

// Every thread gets the same bits, on every launch.
void reductions(bool /*broken*/) {
  const job sum;
  const device_array<float> results(600);
  float first = 0;
  for (unsigned i = 0; i < 10; ++i) {
    spread<<<12, 100>>>(sum.watch, sum.barrier, results.data());
    const std::vector<float> found = results.to_host();
    if (i == 0) first = found[0];
    expect(first > 7 && std::count(found.begin(), found.end(), first) == 600, "one total");
  }
}

__global__ void squat(const volatile unsigned* phases, unsigned until) {
  while (*phases < until) __nanosleep(1'000'000);
}

__global__ void in_phases(warpdog::watch watch, ref<warpdog::resident_grid> shared, unsigned* phases) {
  warpdog::block self(watch);
  warpdog::resident_grid grid(self, shared);
  if (!grid.joined()) return;
  unsigned mine = 0;
  grid.for_each_block(5000, [&](warpdog::logical_block block) { mine += threadIdx.x == 0 ? block.index : 0; });
  const unsigned total = grid.reduce(mine, warpdog::plus{});
  if (grid.rank() == 0 && threadIdx.x == 0 && total == 5000 * 4999 / 2) ++*phases;
}

// Another kernel holds all SMs but one until the phases are over.
void crowded_phases(bool /*broken*/) {
  const job sum;
  const owner<warpdog::resident_grid> workers("workers");
  const stream one, other;
  load(squat, in_phases);
  const unsigned whole_sm = warpdog::detail::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(squat, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(whole_sm)));
  squat<<<warpdog::occupancy_of(squat, 1, whole_sm).blocks() - 1, 1, whole_sm, one>>>(sum.right.data(), 3);
  for (unsigned i = 0; i < 3; ++i) in_phases<<<5000, 32, 0, other>>>(sum.watch, workers, sum.right.data());
  sum.finish(3);
}

void has_device(bool /*broken*/) { check(cudaFree(nullptr)); }

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"shapes", shapes},
                       {"graph_replays", graph_replays},
                       {"stall_in_a_late_replay", stall_in_a_late_replay},
                       {"tickets_wrap", tickets_wrap},
                       {"streams", streams},
                       {"devices", devices},
                       {"refusal", refusal},
                       {"reductions", reductions},
                       {"crowded_phases", crowded_phases},
                       {"has_device", has_device}});
}
