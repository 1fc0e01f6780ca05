// Mistakes with turnstiles, and their repairs.
#include "scenario.hpp"

using warpdog::resident_grid;
using warpdog::turnstile;

// The log is a hash of the turns, in the order in which they were taken.
struct shared_state {
  warpdog::watch watch;
  ref<turnstile> order;
  ref<resident_grid> workers;
  ref<warpdog::grid_barrier> barrier;
  unsigned* log;
  bool broken;

  __device__ void write(unsigned turn) const {
    if (threadIdx.x == 0) *log = *log * 31 + turn;
  }
};

struct fixture {
  [[nodiscard]] shared_state state(bool broken) const { return {watch, order, workers, barrier, log.data(), broken}; }

  void finish(unsigned members, unsigned laps = 1) const {
    warpdog::synchronize();
    unsigned expected = 0;
    for (unsigned turn = 0; turn < members * laps; ++turn) expected = expected * 31 + turn % members;
    expect_equal(log.to_host()[0], expected);
  }

  owner<warpdog::watch> watch;
  owner<turnstile> order{"order"};
  owner<resident_grid> workers{"workers"};
  owner<warpdog::grid_barrier> barrier{"all"};
  device_array<unsigned> log{1};
};

enum class mistake { skips, keeps, loops, meets, releases_twice };

constexpr unsigned blocks = 12, laps = 3, large = 1024;

// Block 5 makes the mistake in the second lap.
__global__ void go_round(shared_state shared, mistake which) {
  warpdog::block self(shared.watch);
  turnstile turn(self, shared.order);
  warpdog::grid_barrier barrier(self, shared.barrier);
  for (unsigned lap = 0; lap < laps; ++lap) {
    const bool now = blockIdx.x == 5 && lap == 1, errs = now && shared.broken;
    if (errs && which == mistake::skips) return;
    turn.acquire();  // root
    shared.write(blockIdx.x);
    if (errs && which == mistake::keeps) return;
    if (errs && which == mistake::meets) barrier.arrive_and_wait();  // root
    if (errs && which == mistake::loops) pause_us(for_ever_ms * 1000ULL);
    if (now && which == mistake::loops) work_ms(self, slow_ms);
    turn.release();
    if (errs && which == mistake::releases_twice) turn.release();
  }
}

template <mistake Which>
void in_laps(bool broken) {
  const fixture shared;
  go_round<<<blocks, 64>>>(shared.state(broken), Which);
  shared.finish(blocks, laps);
}

// The last block goes first.
__global__ void __launch_bounds__(large, 2) backwards(shared_state shared) {
  warpdog::block self(shared.watch);
  turnstile turn(self, shared.order);
  const unsigned index = shared.broken ? gridDim.x - 1 - blockIdx.x : turn.ticket();
  // Without a ticket, nothing says which block will come for a turn.
  turn.acquire(index);  // root
  shared.write(index);
  turn.release();
}

__global__ void __launch_bounds__(large, 2) laps_in_place(shared_state shared) {
  warpdog::block self(shared.watch);
  turnstile turn(self, shared.order);
  for (unsigned lap = 0; lap < laps; ++lap) {
    turn.acquire();  // root
    shared.write(blockIdx.x);
    turn.release();
  }
}

__global__ void __launch_bounds__(large, 1) laps_in_phases(shared_state shared, unsigned count) {
  warpdog::block self(shared.watch);
  resident_grid grid(self, shared.workers);
  turnstile turn(self, shared.order, {count});
  for (unsigned lap = 0; lap < laps; ++lap) {
    grid.for_each_block(count, [&](warpdog::logical_block block) {
      if (shared.broken && block.index == 9) return;
      turn.acquire(block);  // root
      shared.write(block.index);
      turn.release();
    });
  }
}

unsigned more_than_fit() {
  const unsigned room = warpdog::occupancy_of(laps_in_place, large).blocks();
  std::printf("room %u\n", room);
  return room + 7;
}

void reversed(bool broken) {
  const fixture shared;
  const unsigned count = more_than_fit();
  backwards<<<count, large>>>(shared.state(broken));
  shared.finish(count);
}

void laps_over_too_many(bool broken) {
  const fixture shared;
  const unsigned count = more_than_fit();
  if (broken)
    laps_in_place<<<count, large>>>(shared.state(false));
  else
    laps_in_phases<<<count, large>>>(shared.state(false), count);
  shared.finish(count, laps);
}

void logical_block_skips(bool broken) {
  const fixture shared;
  laps_in_phases<<<4, 64>>>(shared.state(broken), 30);
  shared.finish(30, laps);
}

// A row may go once the rows before it have. Block (1,2) can miss its second lap.
__global__ void rows_go_round(shared_state shared) {
  warpdog::block self(shared.watch);
  turnstile turn(self, shared.order, warpdog::turns::by_row());
  for (unsigned lap = 0; lap < laps; ++lap) {
    if (shared.broken && lap == 1 && warpdog::block::index() == 7) return;
    turn.acquire();  // root
    if (blockIdx.x == lap) pause_us(3000);
    if (blockIdx.x == lap) shared.write(blockIdx.y);
    turn.release();
  }
}

void rows(bool broken) {
  const fixture shared;
  rows_go_round<<<dim3(3, 4), 64>>>(shared.state(broken));
  shared.finish(4, laps);
}

// The turn is not the ticket, and the first to go is slow.
__global__ void sweep_back(shared_state shared) {
  warpdog::block self(shared.watch);
  turnstile turn(self, shared.order);
  const unsigned index = gridDim.x - 1 - turn.ticket();
  if (index == 0) work_ms(self, slow_ms);
  turn.acquire(index);
  shared.write(index);
  turn.release();
}

void tickets_backwards(bool /*broken*/) {
  const fixture shared;
  sweep_back<<<5, 32>>>(shared.state(false));
  shared.finish(5);
}

__global__ void enrol_some(shared_state shared) {
  warpdog::block self(shared.watch);
  if (blockIdx.x != 2) const resident_grid grid(self, shared.workers);
}

void skips_enrolment(bool /*broken*/) {
  const fixture shared;
  for (unsigned launch = 0; launch < 2; ++launch) enrol_some<<<4, 32>>>(shared.state(false));
  warpdog::synchronize();
}

// Each of two blocks passes for two members of the one row, and one of them is slow.
__global__ void pass_for_two(warpdog::watch watch, ref<warpdog::turnstile> shared, unsigned* counts) {
  warpdog::block self(watch);
  warpdog::turnstile order(self, shared, {4, 4});
  if (blockIdx.x == 1) pause_us(2000);
  for (unsigned pass = 0; pass < 4; ++pass) {
    order.acquire(2 * blockIdx.x + pass % 2);
    if (atomicAdd(counts + 1, 1U) / 4 != pass / 2) atomicAdd(counts, 1U);
    order.release();
  }
}

void two_of_a_row(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::turnstile> order("order");
  const device_array<unsigned> counts(2);
  pass_for_two<<<2, 1>>>(watch, order, counts.data());
  expect_equal(counts.to_host()[0], 0);
}

// One block of each row is slow, so the other is back for its next lap while the row is still admitted.
__global__ void view_in_each_lap(shared_state shared) {
  warpdog::block self(shared.watch);
  turnstile lasting(self, shared.order, warpdog::turns::by_row());
  for (unsigned lap = 0; lap < laps; ++lap) {
    turnstile fresh(self, shared.order, warpdog::turns::by_row());
    turnstile& turn = lap % 2 == 0 ? lasting : fresh;
    turn.acquire();
    if (blockIdx.x == 1) pause_us(3000);
    if (threadIdx.x == 0 && atomicAdd(shared.log, 1U) / gridDim.x != lap * gridDim.y + blockIdx.y) __trap();
    turn.release();
  }
}

void views_in_a_loop(bool /*broken*/) {
  const fixture shared;
  view_in_each_lap<<<dim3(2, 3), 40>>>(shared.state(false));
  warpdog::synchronize();
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"skips_turn", in_laps<mistake::skips>},
                       {"keeps_turn", in_laps<mistake::keeps>},
                       {"loops_in_turn", in_laps<mistake::loops>},
                       {"barrier_in_turn", in_laps<mistake::meets>},
                       {"releases_twice", in_laps<mistake::releases_twice>},
                       {"reversed", reversed},
                       {"laps_over_too_many", laps_over_too_many},
                       {"logical_block_skips", logical_block_skips},
                       {"rows", rows},
                       {"views_in_a_loop", views_in_a_loop},
                       {"two_of_a_row", two_of_a_row},
                       {"tickets_backwards", tickets_backwards},
                       {"skips_enrolment", skips_enrolment}});
}
