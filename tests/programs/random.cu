// Seeded random programs, for `--on-stall recover`. Each is a list of steps that every block takes, with one planted
// fault or none. For each it prints what was planted and how it ended. FIRST_SEED and SEEDS choose them, and the first
// that traps is the last.
#include <cstring>
#include <random>

#include "scenario.hpp"

enum class step : unsigned char {
  barrier,
  split,
  own_lines,  // a barrier that block 0 comes to from another line
  reduce,
  row,
  thread_lock,
  block_lock,
  permit,
  turn,
  row_turn,  // with a new view each time
  latch,
  flag,
  // Each block spins by hand for one that is long at work. A spin cannot be cancelled, so no broken program has these.
  computes_silently,
  writes_by_memcpy,
};

enum class fault {
  none,
  leaves,
  leaves_holding,
  strays,
  locks_twice,
  extra_round,
  skips_round,
  too_many,
  // These trap.
  unlocks_twice,
  releases_twice,
  second_view,
  past_the_array,
  shares_barrier,
};

// The finding, or the first word of the message.
constexpr const char* outcomes[] = {"none",           "exited-early",    "exited-early", "cycle",
                                    "cycle",          "miscounted",      "exited-early", "never-scheduled",
                                    "misuse:unlocks", "misuse:releases", "misuse:makes", "misuse:is",
                                    "misuse:arrives"};

constexpr unsigned most_steps = 12, most_rows = 4, most_blocks = 8192;

struct program {
  step steps[most_steps];
  unsigned length;
  unsigned seed;
  fault planted;
  unsigned culprit, at;
  unsigned guarded;  // the first so many threads of each block return before they make their warpdog::block
};

struct shared_state {
  ref<warpdog::grid_barrier> barriers;  // the grid's, the one to stray to, and one for each row
  ref<warpdog::mutex> locks;
  ref<warpdog::counting_semaphore> permits;
  ref<warpdog::turnstile> orders;  // by block, and by row
  ref<warpdog::latch> latches;
  volatile unsigned* flags;
  unsigned* tallies;
};

// The places in `tallies`. Each step has two more: what its worker writes, and whether that is done.
enum tally : unsigned { finished, rows_passed, errors, may_intrude, of_steps };

// It is the last thread, since the first may have returned.
__device__ bool acts_for_block() { return threadIdx.x == blockDim.x - 1; }

// Writes nothing, and each digit soon comes back to a value that it has had.
__device__ unsigned count_in_digits(unsigned base) {
  unsigned low = 0, middle = 0, high = 0;
  while (high != base) {
    low = (low + 1) % base;
    if (low == 0) middle = (middle + 1) % base;
    if (low == 0 && middle == 0) ++high;
  }
  return high;
}

// Its only state is in memory that nothing but memcpy touches.
__device__ void count_by_memcpy(unsigned* cell, unsigned until) {
  for (unsigned value = 0;; value = 0) {
    memcpy(&value, cell, sizeof value);
    if (value++ == until) return;
    memcpy(cell, &value, sizeof value);
  }
}

class interpreter {
 public:
  __device__ interpreter(warpdog::block& self, const shared_state& shared)
      : self_(self),
        shared_(shared),
        all_(self, shared.barriers[0]),
        row_(self, shared.barriers[2 + blockIdx.y], warpdog::blocks::my_row()),
        turn_(self, shared.orders[0]) {}

  // False if the block is to return. `dice` is the same in all blocks.
  __device__ bool take(step what, unsigned index, fault mine, unsigned dice) {
    switch (mine) {
      case fault::leaves: return false;
      case fault::strays: return warpdog::grid_barrier(self_, shared_.barriers[1]).arrive_and_wait();
      case fault::extra_round: return all_.arrive_and_wait() && take_plainly(what, index, fault::none, dice);
      case fault::skips_round: return true;
      case fault::second_view: return warpdog::grid_barrier(self_, shared_.barriers[0]).arrive_and_wait();
      case fault::past_the_array: return warpdog::mutex(self_, shared_.locks[2 + dice % 100]).lock();
      case fault::shares_barrier:
        atomicAdd(shared_.tallies + may_intrude, 1U);
        work_ms(self_, for_ever_ms);
        return false;
      default: return take_plainly(what, index, mine, dice);
    }
  }

 private:
  __device__ bool take_plainly(step what, unsigned index, fault mine, unsigned dice) {
    const unsigned me = warpdog::block::index(), next = (me + 1) % warpdog::block::count();
    switch (what) {
      case step::own_lines:
        if (me == 0) return all_.arrive_and_wait();
        [[fallthrough]];
      case step::barrier: return all_.arrive_and_wait();
      case step::reduce:
        return all_.reduce(me, warpdog::maximum{}) == warpdog::block::count() - 1 && !self_.cancelled();
      case step::split: return all_.wait(all_.arrive());
      case step::row: return row_.arrive_and_wait();
      case step::thread_lock:
        if (acts_for_block() || (threadIdx.x == 0 && mine == fault::none)) locked(scope::thread, mine);
        return self_.sync() && mine == fault::none;
      case step::block_lock: return locked(scope::block, mine);
      case step::permit: {
        warpdog::counting_semaphore permits(self_, shared_.permits, scope::block);
        if (!permits.acquire() || mine == fault::leaves_holding) return false;
        permits.release();
        if (mine == fault::releases_twice) permits.release();
        return true;
      }
      case step::turn:
        if (!turn_.acquire() || mine != fault::none) return false;
        turn_.release();
        return true;
      case step::row_turn: return pass_with_row();
      case step::latch: return warpdog::latch(self_, shared_.latches[index], scope::block).arrive_and_wait();
      case step::flag:
        if (acts_for_block()) shared_.flags[me] = index + 1;
        return warpdog::wait_until(
            self_, "next", [&] { return shared_.flags[next] > index; }, warpdog::blocks::one(next), scope::block);
      default: return work_or_spin(what, shared_.tallies + of_steps + std::size_t{2} * index, dice);
    }
  }

  __device__ bool locked(scope who, fault mine) {
    warpdog::mutex lock(self_, shared_.locks[who == scope::block ? 1 : 0], who);
    if (!lock.lock()) return false;
    if (mine == fault::locks_twice) lock.lock();
    if (mine == fault::unlocks_twice)
      lock.unlock();
    else if (mine != fault::none)
      return false;
    lock.unlock();
    return true;
  }

  __device__ bool pass_with_row() {
    warpdog::turnstile rows(self_, shared_.orders[1], warpdog::turns::by_row());
    if (!rows.acquire()) return false;
    if (acts_for_block() && atomicAdd(shared_.tallies + rows_passed, 1U) / gridDim.x % gridDim.y != blockIdx.y)
      atomicAdd(shared_.tallies + errors, 1U);
    rows.release();
    return true;
  }

  // Now and then the work is long enough for the CPU executor to ask whether anything still moves.
  __device__ bool work_or_spin(step what, unsigned* cells, unsigned dice) {
    volatile unsigned* done = cells + 1;
    const unsigned size = dice / 64 % 4 == 0 ? 100 : 10;
    if (acts_for_block() && warpdog::block::index() == dice % warpdog::block::count()) {
      if (what == step::writes_by_memcpy) count_by_memcpy(cells, size * size * size / 4);
      *done = what == step::computes_silently ? count_in_digits(size) : 1;
    }
    while (acts_for_block() && *done == 0) continue;
    return self_.sync();
  }

  warpdog::block& self_;
  const shared_state& shared_;
  warpdog::grid_barrier all_, row_;
  warpdog::turnstile turn_;
};

__global__ void interpret(warpdog::watch watch, shared_state shared, program code) {
  if (threadIdx.x < code.guarded) return;
  warpdog::block self(watch, warpdog::on_stall::recover);
  interpreter machine(self, shared);
  const unsigned me = warpdog::block::index();
  for (unsigned i = 0; i <= code.length; ++i) {
    // Some delays are long enough for the watchdog to take a close look at a healthy wait. The last is before the exit.
    const auto common = warpdog::layout::mix(code.seed + 1, i), dice = warpdog::layout::mix(common, me);
    if (acts_for_block())
      pause_us(dice % (10ULL * warpdog::block::count()) == 0 ? (dice >> 32) % 25'000 : (dice >> 32) % 50);
    const fault mine = me == code.culprit && i == code.at ? code.planted : fault::none;
    if (i < code.length && !machine.take(code.steps[i], i, mine, static_cast<unsigned>(common >> 32))) return;
  }
  if (acts_for_block()) atomicAdd(shared.tallies + finished, 1U);
}

// One block comes to the barrier of a kernel that is still using it.
__global__ void intrude(warpdog::watch watch, shared_state shared, unsigned intruder) {
  warpdog::block self(watch);
  if (blockIdx.x != intruder) return;
  warpdog::wait_until(self, "in use", [&] { return atomicAdd(shared.tallies + may_intrude, 0U) != 0; });
  warpdog::grid_barrier(self, shared.barriers[0]).arrive_and_wait();
}

fault pick_fault(unsigned seed, unsigned dice) {
  // Each trap takes a new process, so they are few, and come in turn.
  constexpr unsigned seeds_per_trap = 40, traps = 5;
  if (seed % seeds_per_trap == seeds_per_trap - 1)
    return static_cast<fault>(static_cast<unsigned>(fault::unlocks_twice) + seed / seeds_per_trap % traps);
  if (dice % 25 == 0) return fault::too_many;
  return dice / 25 % 3 == 0 ? fault::none : static_cast<fault>(1 + dice / 75 % 6);
}

program make_program(std::mt19937& random, unsigned seed, unsigned blocks, unsigned threads) {
  const auto below = [&](unsigned limit) { return static_cast<unsigned>(random() % limit); };
  const auto one_of = [&](step first, step last) {
    return static_cast<step>(static_cast<unsigned>(first) +
                             below(static_cast<unsigned>(last) + 1 - static_cast<unsigned>(first)));
  };
  program code{{}, 3 + below(most_steps - 2), seed, pick_fault(seed, below(1U << 30)), below(blocks), 0, 0};
  const bool is_healthy = code.planted == fault::none;
  if (is_healthy && below(3) == 0) code.guarded = below(threads);
  for (step& each : code.steps) each = one_of(step::barrier, is_healthy ? step::writes_by_memcpy : step::flag);
  // With a barrier at the end, every fault stalls somebody.
  code.steps[code.length - 1] = step::barrier;
  code.at = 1 + below(code.length - 2);
  step& planted = code.steps[code.at];
  switch (code.planted) {
    case fault::leaves_holding: planted = one_of(step::thread_lock, step::turn); break;
    case fault::locks_twice:
    case fault::unlocks_twice: planted = one_of(step::thread_lock, step::block_lock); break;
    case fault::releases_twice: planted = step::permit; break;
    case fault::strays:
    case fault::shares_barrier: code.steps[code.at - 1] = planted = step::barrier; break;
    case fault::too_many: code.steps[0] = step::barrier; break;
    case fault::extra_round:
    case fault::skips_round:
      // Any other primitive would stop a block that is a round out of step before the end does.
      for (unsigned i = code.at; i < code.length; ++i) code.steps[i] = one_of(step::barrier, step::own_lines);
      break;
    default: break;
  }
  return code;
}

// False if it has trapped.
bool run_seed(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](unsigned limit) { return static_cast<unsigned>(random() % limit); };
  const unsigned width = 3 + below(5), rows = 1 + below(most_rows);
  dim3 grid(width, rows), block(1 + below(96));
  program code = make_program(random, seed, width * rows, block.x);
  unsigned last_culprit = code.culprit;
  if (code.planted == fault::too_many) {
    code.culprit = warpdog::occupancy_of(interpret, block).blocks();
    last_culprit = code.culprit + below(50);
    grid = last_culprit + 1;
  }

  const unsigned blocks = grid.x * grid.y;
  const owner<warpdog::watch> watch(most_blocks), intruders_watch(blocks);
  const owner<warpdog::grid_barrier> barriers("barrier", {2 + most_rows});
  const owner<warpdog::mutex> locks("lock", {2});
  const owner<warpdog::counting_semaphore> permits("permits", 1 + below(3), warpdog::released_by::holders);
  const owner<warpdog::turnstile> orders("order", {2});
  const owner<warpdog::latch> latches("latch", blocks, warpdog::counted_by::waiting_grid, {most_steps});
  const device_array<unsigned> flags(blocks), tallies(of_steps + 2 * most_steps);
  const shared_state shared{barriers, locks, permits, orders, latches, flags.data(), tallies.data()};
  const stream aside;
  if (code.planted == fault::shares_barrier) intrude<<<blocks, 1, 0, aside>>>(intruders_watch, shared, code.culprit);
  warpdog::launch(interpret, {grid, block}, watch, shared, code);
  std::string end = "finished";
  try {
    warpdog::synchronize();
    const std::vector<unsigned> found = tallies.to_host();
    expect_equal(found[finished], blocks);
    expect_equal(found[errors], 0);
  } catch (const warpdog::stall_error&) {
    end = "stalled";
    warpdog::reset();
  } catch (const warpdog::error&) {
    end = "trapped";
  }
  std::printf("%u %s %u %u %s\n", seed, outcomes[static_cast<int>(code.planted)], code.culprit, last_culprit,
              end.c_str());
  return end != "trapped";
}

void seeds(bool /*broken*/) {
  const char *first = std::getenv("FIRST_SEED"), *count = std::getenv("SEEDS");
  expect(first != nullptr && count != nullptr, "FIRST_SEED and SEEDS");
  // Keeps the board from one program to the next.
  const owner<warpdog::watch> keeper(1);
  load(interpret, intrude);
  for (unsigned long i = 0; i < std::stoul(count) && run_seed(static_cast<unsigned>(std::stoul(first) + i));) ++i;
}

int main(int argc, char** argv) { return run_scenario(argc, argv, {{"seeds", seeds}}); }
