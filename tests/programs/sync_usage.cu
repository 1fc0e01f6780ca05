// Programs that pass, and of which the broken ones could hang with other timing or on a smaller GPU.
#include "scenario.hpp"

using warpdog::lock_guard;
using warpdog::mutex;

__device__ void nest(warpdog::block& self, ref<mutex> first, ref<mutex> second, scope who = scope::thread,
                     warpdog::site where = warpdog::site::here()) {
  mutex one(self, first, who), other(self, second, who);
  const lock_guard outer(one, where), inner(other, where);
}

__global__ void both_ways(warpdog::watch watch, ref<mutex> from, ref<mutex> to, bool turns_round) {
  warpdog::block self(watch);
  nest(self, from, to, scope::block);                   // first
  if (turns_round) nest(self, to, from, scope::block);  // second
}

void two_orders(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<mutex> from("from"), to("to");
  both_ways<<<1, 64>>>(watch, from, to, broken);
}

// The second pair may get the addresses of the first, and is other locks all the same.
void later_locks(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  for (unsigned i = 0; i < 4; ++i) {
    const owner<mutex> a("a"), b("b");
    both_ways<<<1, 1>>>(watch, i % 2 == 0 ? a : b, i % 2 == 0 ? b : a, false);
  }
}

__global__ void round_the_table(warpdog::watch watch, ref<mutex> forks, unsigned seats) {
  warpdog::block self(watch);
  for (unsigned seat = 0; seat < seats; ++seat) nest(self, forks[seat], forks[(seat + 1) % 5]);
}

void ring(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<mutex> forks("fork", {5});
  round_the_table<<<1, 1>>>(watch, forks, broken ? 5 : 4);
}

// Either order is safe inside a third lock, with a lock that is only tried, and once the first is unlocked.
__global__ void safely(warpdog::watch watch, ref<mutex> locks) {
  warpdog::block self(watch);
  mutex gate(self, locks[0]), a(self, locks[3]), b(self, locks[4]), c(self, locks[5]);
  {
    const lock_guard guard(gate);
    nest(self, locks[1], locks[2]);
    nest(self, locks[2], locks[1]);
  }
  a.lock();
  b.lock();
  a.unlock();
  b.unlock();
  c.lock();
  if (a.try_lock()) a.unlock();
  c.unlock();
  nest(self, locks[3], locks[5]);
}

void safe_orders(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<mutex> locks("lock", {6});
  safely<<<1, 1>>>(watch, locks);
}

__global__ void meet(warpdog::watch watch, ref<warpdog::grid_barrier> shared) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  barrier.arrive_and_wait();  // root
}

void grid_size(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barrier("step");
  const unsigned blocks = broken ? 7 : warpdog::occupancy_of(meet, 1024).blocks();
  for (unsigned i = 0; i < 3; ++i) warpdog::launch(meet, {blocks, 1024}, watch, barrier);
}

// Nothing orders the read after the write but that the reader has more to do first.
__global__ void rely_on_luck(warpdog::watch watch, ref<warpdog::grid_barrier> shared, volatile unsigned* words,
                             bool meets_again) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  for (unsigned round = 1; round <= 300; ++round) {
    barrier.arrive_and_wait();
    if (blockIdx.x == 0) words[0] = round;
    if (meets_again) barrier.arrive_and_wait();
    if (blockIdx.x == 1) pause_us(30);
    if (blockIdx.x == 1 && words[0] != round) words[1] = 1;
  }
}

void lucky(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barrier("step");
  const device_array<unsigned> words(2);
  rely_on_luck<<<2, 1>>>(watch, barrier, words.data(), !broken);
  expect(words.to_host()[1] == 0, "no stale read");
}

// Two links of the ring are inside one gate. If it is broken, the second of them is also taken outside.
__global__ void partly_gated(warpdog::watch watch, ref<mutex> locks, bool broken) {
  warpdog::block self(watch);
  mutex gate(self, locks[3]);
  nest(self, locks[0], locks[1]);
  gate.lock();
  nest(self, locks[1], locks[2]);
  nest(self, locks[2], locks[0]);
  gate.unlock();
  if (broken) nest(self, locks[1], locks[2]);
}

void gated_ring(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<mutex> locks("lock", {4});
  partly_gated<<<1, 1>>>(watch, locks, broken);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"two_orders", two_orders},
                       {"later_locks", later_locks},
                       {"ring", ring},
                       {"gated_ring", gated_ring},
                       {"safe_orders", safe_orders},
                       {"grid_size", grid_size},
                       {"lucky", lucky}});
}
