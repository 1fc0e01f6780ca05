// Mistakes with latches and hand-written waits, and their repairs.
#include <fcntl.h>
#include <sys/mman.h>

#include <chrono>
#include <thread>

#include "scenario.hpp"

using warpdog::counted_by;
using warpdog::latch;

constexpr unsigned nobody = ~0U;

__global__ void __launch_bounds__(1024, 2)
    count_and_wait(warpdog::watch watch, ref<latch> shared, unsigned absent, unsigned idle, unsigned slow) {
  warpdog::block self(watch);
  latch ready(self, shared, scope::block);
  if (blockIdx.x == absent || blockIdx.x == idle) return;
  if (blockIdx.x == slow && threadIdx.x == 0) work_ms(self, slow_ms);
  ready.arrive_and_wait();  // root
}

struct latch_case {
  unsigned count, absent = nobody, idle = nobody, slow = nobody, blocks = 8, threads = 32;

  void run() const {
    const owner<warpdog::watch> watch;
    const owner<latch> ready("ready", count, counted_by::waiting_grid);
    warpdog::launch(count_and_wait, {blocks, threads}, watch, ready, absent, idle, slow);
    warpdog::synchronize();
  }
};

void latch_too_many(bool broken) {
  const unsigned room = warpdog::occupancy_of(count_and_wait, 1024).blocks(), blocks = broken ? room + 7 : room;
  std::printf("room %u\n", room);
  latch_case{blocks, nobody, nobody, nobody, blocks, 1024}.run();
}

// The first two blocks only wait, each on its own line.
__global__ void two_consumers(warpdog::watch watch, ref<latch> shared) {
  warpdog::block self(watch);
  latch ready(self, shared, scope::block);
  if (blockIdx.x == 0) ready.wait();  // root
  if (blockIdx.x == 1) ready.wait();  // root
  if (blockIdx.x > 1) ready.count_down();
}

void latch_on_two_lines(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<latch> ready("ready", broken ? 4 : 3, counted_by::waiting_grid);
  two_consumers<<<5, 32>>>(watch, ready);
  warpdog::synchronize();
}

__global__ void produce(warpdog::watch watch, ref<latch> shared, unsigned count) {
  warpdog::block self(watch);
  work_ms(self, slow_ms);
  latch(self, shared).count_down(count);
}

__global__ void consume(warpdog::watch watch, ref<latch> shared) {
  warpdog::block self(watch);
  latch(self, shared).wait();  // root
}

// Another kernel counts down, late, and perhaps not enough.
void latch_from_a_peer(bool broken) {
  const owner<warpdog::watch> consumers, producers;
  const owner<latch> ready("ready", 3);
  const stream one, other;
  load(produce, consume);
  consume<<<4, 32, 0, one>>>(consumers, ready);
  produce<<<1, 1, 0, other>>>(producers, ready, broken ? 2 : 3);
  check(cudaDeviceSynchronize());
}

enum class mistake { none, returns, waits_too };

// Each block waits for the one before it.
__global__ void relay(warpdog::watch watch, volatile unsigned* flags, mistake which, bool declared) {
  warpdog::block self(watch);
  if (which == mistake::returns && blockIdx.x == 3) return;
  if (which == mistake::none && blockIdx.x == 3) work_ms(self, slow_ms);
  const unsigned before = (blockIdx.x + gridDim.x - 1) % gridDim.x;
  const warpdog::blocks signaller = declared ? warpdog::blocks::one(before) : warpdog::blocks{};
  const auto passed_on = [&] { return flags[before] != 0; };
  if (blockIdx.x != 0 || which == mistake::waits_too) warpdog::wait_until(self, "baton", passed_on, signaller);  // root
  flags[blockIdx.x] = 1;
}

template <mistake Which, bool Declared>
void relay_race(bool broken) {
  const owner<warpdog::watch> watch;
  const device_array<unsigned> flags(6);
  warpdog::launch(relay, {6, 40}, watch, flags.data(), broken ? Which : mistake::none, Declared);
  warpdog::synchronize();
}

__global__ void await_flag(warpdog::watch watch, const volatile unsigned* flag) {
  warpdog::block self(watch);
  const auto raised = [&] { return *flag != 0; };
  warpdog::wait_until(self, "go", raised, {}, scope::block);  // root
}

__global__ void raise_flag(warpdog::watch watch, volatile unsigned* flag) {
  warpdog::block self(watch);
  work_ms(self, 2 * slow_ms);
  *flag = 1;
}

// A word that the host, the device and any process with the same FLAG_FILE share.
unsigned* shared_flag() {
  constexpr std::size_t page = 4096;
  const char* path = std::getenv("FLAG_FILE");
  const int file = path != nullptr ? open(path, O_RDWR) : memfd_create("flag", 0);
  expect(ftruncate(file, page) == 0, "a file for the flag");
  void* flag = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  check(cudaHostRegister(flag, page, cudaHostRegisterMapped));
  return static_cast<unsigned*>(flag);
}

unsigned* on_device(unsigned* flag) {
  void* mapped = nullptr;
  check(cudaHostGetDevicePointer(&mapped, flag, 0));
  return static_cast<unsigned*>(mapped);
}

// The host raises the flag after a short time, which is long if the process is stopped meanwhile.
void host_flag(bool broken) {
  const owner<warpdog::watch> watch;
  unsigned* flag = shared_flag();
  warpdog::launch(await_flag, {4, 32}, watch, on_device(flag));
  std::puts("launched");
  for (unsigned i = 0; i < 6; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (!broken) __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
  warpdog::synchronize();
}

// Two processes that meet before either launches, and then share the device. The second is slow to signal.
void peer(bool signals) {
  const owner<warpdog::watch> watch;
  unsigned* flag = shared_flag();
  load(raise_flag, await_flag);
  __atomic_fetch_add(flag + 1, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(flag + 1, __ATOMIC_SEQ_CST) < 2) std::this_thread::yield();
  if (signals)
    raise_flag<<<1, 1>>>(watch, on_device(flag));
  else
    await_flag<<<4, 32>>>(watch, on_device(flag));
  warpdog::synchronize();
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"latch_skipped",
                        [](bool broken) {
                          latch_case{broken ? 8U : 7U, 3}.run();
                        }},
                       {"latch_skipped_by_one_of_two",
                        [](bool broken) {
                          latch_case{broken ? 7U : 6U, 3, 6}.run();
                        }},
                       {"latch_count_too_high",
                        [](bool broken) {
                          latch_case{broken ? 9U : 8U, nobody, nobody, broken ? nobody : 2}.run();
                        }},
                       {"latch_too_many", latch_too_many},
                       {"latch_on_two_lines", latch_on_two_lines},
                       {"latch_from_a_peer", latch_from_a_peer},
                       {"signaller_returns", relay_race<mistake::returns, true>},
                       {"signallers_in_a_ring", relay_race<mistake::waits_too, true>},
                       {"undeclared_signaller_returns", relay_race<mistake::returns, false>},
                       {"host_flag", host_flag},
                       {"waiting_peer", [](bool /*broken*/) { peer(false); }},
                       {"signalling_peer", [](bool /*broken*/) { peer(true); }}});
}
