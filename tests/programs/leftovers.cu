// What drops, and rounds that a launch leaves open, do to later rounds. On the executor, 32 blocks count in shards.
#include "scenario.hpp"

using warpdog::grid_barrier;

struct script {
  // Each of these blocks drops at the start of the round of that index.
  unsigned drops[3];
  unsigned rounds;
  unsigned late, slow;  // blocks that make their view late, and that are slow to arrive
  unsigned slow_for_ms;
  unsigned leaves_open;  // blocks that arrive once more
};

__global__ void play(warpdog::watch watch, ref<grid_barrier> shared, script given, unsigned* counts) {
  warpdog::block self(watch);
  const unsigned me = 1U << blockIdx.x;
  if ((given.late & me) != 0) pause_us(100);
  grid_barrier barrier(self, shared);
  unsigned gone = 0;
  for (unsigned round = 0; round < given.rounds; ++round) {
    gone |= given.drops[round];
    if ((gone & me) != 0) return barrier.arrive_and_drop();
    if ((given.slow & me) != 0) work_ms(self, given.slow_for_ms);
    atomicAdd(counts + 1 + round, 1U);
    barrier.arrive_and_wait();
    if (atomicAdd(counts + 1 + round, 0U) + static_cast<unsigned>(__popc(gone)) != gridDim.x) atomicAdd(counts, 1U);
  }
  if ((given.leaves_open & me) != 0) static_cast<void>(barrier.arrive());
}

void launches(unsigned blocks, std::initializer_list<script> scripts) {
  const owner<warpdog::watch> watch(32);
  const owner<grid_barrier> barrier("all");
  for (const script& each : scripts) {
    const device_array<unsigned> counts(4);
    play<<<blocks, 1>>>(watch, barrier, each, counts.data());
    expect_equal(counts.to_host()[0], 0);
  }
}

constexpr script left_open{{}, 0, 0, 0, 0, 1U << 1};
constexpr unsigned first_mirror = 0xFF, second_shard = 0x02020202;

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"late_view",
                        [](bool /*broken*/) {
                          launches(32, {left_open, {{1U << 8}, 1, 1U << 31, ~0U, 1, 0}});
                        }},
                       {"slow_mirror",
                        [](bool /*broken*/) {
                          launches(32, {left_open, {{}, 1, 0, first_mirror, slow_ms, 0}});
                        }},
                       {"drop_then_open",
                        [](bool /*broken*/) {
                          launches(3, {{{1U << 2}, 1, 0, 0, 0, 1U << 1}, {{}, 1, 0, 1U << 2, 1, 0}});
                        }},
                       {"shard_drops", [](bool /*broken*/) {
                          launches(32, {{{1U << 1, second_shard}, 3, 0, 0, 0, 0}});
                        }}});
}
