// Seeded random programs, for `--on-stall recover`. Each is a list of steps that every block takes, with one planted
// fault or none. For each it prints what was planted and whether it stalled. FIRST_SEED and SEEDS choose them.
#include <random>

#include "scenario.hpp"

enum class step : unsigned char { barrier, reduce, split, row, thread_lock, block_lock, permit, turn, latch, flag };
enum class fault { none, leaves, leaves_holding, strays, locks_twice, too_many };

constexpr unsigned most_steps = 12, most_rows = 4, most_blocks = 8192;

struct program {
  step steps[most_steps];
  unsigned length;
  unsigned seed;
  fault planted;
  unsigned culprit, at;
};

struct shared_state {
  ref<warpdog::grid_barrier> barriers;  // the grid's, the one to stray to, and one for each row
  ref<warpdog::mutex> locks;
  ref<warpdog::counting_semaphore> permits;
  ref<warpdog::turnstile> order;
  ref<warpdog::latch> latches;
  volatile unsigned* flags;
  unsigned* count;
};

class interpreter {
 public:
  __device__ interpreter(warpdog::block& self, const shared_state& shared)
      : self_(self),
        shared_(shared),
        all_(self, shared.barriers[0]),
        row_(self, shared.barriers[2 + blockIdx.y], warpdog::blocks::my_row()),
        turn_(self, shared.order) {}

  // False if the block is to return.
  __device__ bool take(step what, unsigned index, fault mine) {
    const unsigned me = warpdog::block::index(), next = (me + 1) % warpdog::block::count();
    if (mine == fault::leaves) return false;
    if (mine == fault::strays) return warpdog::grid_barrier(self_, shared_.barriers[1]).arrive_and_wait();
    switch (what) {
      case step::barrier: return all_.arrive_and_wait();
      case step::reduce:
        return all_.reduce(me, warpdog::maximum{}) == warpdog::block::count() - 1 && !self_.cancelled();
      case step::split: return all_.wait(all_.arrive());
      case step::row: return row_.arrive_and_wait();
      case step::thread_lock:
        if (threadIdx.x == blockDim.x - 1 || (threadIdx.x == 0 && mine == fault::none)) locked(scope::thread, mine);
        return self_.sync() && mine == fault::none;
      case step::block_lock: return locked(scope::block, mine);
      case step::permit: {
        warpdog::counting_semaphore permits(self_, shared_.permits, scope::block);
        if (!permits.acquire() || mine != fault::none) return false;
        permits.release();
        return true;
      }
      case step::turn:
        if (!turn_.acquire() || mine != fault::none) return false;
        turn_.release();
        return true;
      case step::latch: return warpdog::latch(self_, shared_.latches[index], scope::block).arrive_and_wait();
      case step::flag:
        if (threadIdx.x == 0) shared_.flags[me] = index + 1;
        return warpdog::wait_until(
            self_, "next", [&] { return shared_.flags[next] > index; }, warpdog::blocks::one(next), scope::block);
    }
    return false;
  }

 private:
  __device__ bool locked(scope who, fault mine) {
    warpdog::mutex lock(self_, shared_.locks[who == scope::block ? 1 : 0], who);
    if (!lock.lock()) return false;
    if (mine == fault::locks_twice) lock.lock();
    if (mine != fault::none) return false;
    lock.unlock();
    return true;
  }

  warpdog::block& self_;
  const shared_state& shared_;
  warpdog::grid_barrier all_, row_;
  warpdog::turnstile turn_;
};

__global__ void interpret(warpdog::watch watch, shared_state shared, program code) {
  warpdog::block self(watch, warpdog::on_stall::recover);
  interpreter machine(self, shared);
  const unsigned me = warpdog::block::index();
  for (unsigned i = 0; i < code.length; ++i) {
    // Some delays are long enough for the watchdog to take a close look at a healthy wait.
    const auto dice = warpdog::layout::mix(warpdog::layout::mix(code.seed + 1, i), me);
    if (threadIdx.x == 0)
      pause_us(dice % (10ULL * warpdog::block::count()) == 0 ? (dice >> 32) % 25'000 : (dice >> 32) % 50);
    if (!machine.take(code.steps[i], i, me == code.culprit && i == code.at ? code.planted : fault::none)) return;
  }
  if (threadIdx.x == 0) atomicAdd(shared.count, 1U);
}

program make_program(std::mt19937& random, unsigned seed, unsigned blocks) {
  const auto below = [&](unsigned limit) { return static_cast<unsigned>(random() % limit); };
  program code{{},
               3 + below(most_steps - 2),
               seed,
               below(3) == 0 ? fault::none : static_cast<fault>(1 + below(4)),
               below(blocks),
               0};
  if (below(25) == 0) code.planted = fault::too_many;
  for (step& each : code.steps) each = static_cast<step>(below(10));
  // With a barrier at the end, every fault stalls somebody.
  code.steps[code.length - 1] = step::barrier;
  code.at = 1 + below(code.length - 2);
  const auto plant = [&](step first, unsigned choices) {
    code.steps[code.at] = static_cast<step>(static_cast<unsigned>(first) + below(choices));
  };
  if (code.planted == fault::leaves_holding) plant(step::thread_lock, 4);
  if (code.planted == fault::locks_twice) plant(step::thread_lock, 2);
  if (code.planted == fault::strays) code.steps[code.at - 1] = code.steps[code.at] = step::barrier;
  if (code.planted == fault::too_many) code.steps[0] = step::barrier;
  return code;
}

void run_seed(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](unsigned limit) { return static_cast<unsigned>(random() % limit); };
  const unsigned width = 3 + below(5), rows = 1 + below(most_rows);
  dim3 grid(width, rows), block(1 + below(96));
  program code = make_program(random, seed, width * rows);
  unsigned last_culprit = code.culprit;
  if (code.planted == fault::too_many) {
    code.culprit = warpdog::occupancy_of(interpret, block).blocks();
    last_culprit = code.culprit + below(50);
    grid = last_culprit + 1;
  }

  const unsigned blocks = grid.x * grid.y;
  const owner<warpdog::watch> watch(most_blocks);
  const owner<warpdog::grid_barrier> barriers("barrier", {2 + most_rows});
  const owner<warpdog::mutex> locks("lock", {2});
  const owner<warpdog::counting_semaphore> permits("permits", 1 + below(3), warpdog::released_by::holders);
  const owner<warpdog::turnstile> order("order");
  const owner<warpdog::latch> latches("latch", blocks, warpdog::counted_by::waiting_grid, {most_steps});
  const device_array<unsigned> flags(blocks), count(1);
  const shared_state shared{barriers, locks, permits, order, latches, flags.data(), count.data()};
  warpdog::launch(interpret, {grid, block}, watch, shared, code);
  bool stalled = false;
  try {
    warpdog::synchronize();
    expect_equal(count.to_host()[0], blocks);
  } catch (const warpdog::stall_error&) {
    stalled = true;
    warpdog::reset();
  }
  const char* kinds[] = {"none", "exited-early", "exited-early", "cycle", "cycle", "never-scheduled"};
  std::printf("%u %s %u %u %d\n", seed, kinds[static_cast<int>(code.planted)], code.culprit, last_culprit,
              static_cast<int>(stalled));
}

void seeds(bool /*broken*/) {
  const char *first = std::getenv("FIRST_SEED"), *count = std::getenv("SEEDS");
  expect(first != nullptr && count != nullptr, "FIRST_SEED and SEEDS");
  // Keeps the board from one program to the next.
  const owner<warpdog::watch> keeper(1);
  for (unsigned long i = 0; i < std::stoul(count); ++i) run_seed(static_cast<unsigned>(std::stoul(first) + i));
}

int main(int argc, char** argv) { return run_scenario(argc, argv, {{"seeds", seeds}}); }
