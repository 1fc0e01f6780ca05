// Programs that pass when they are simply run, and of which the broken ones fail under some schedule.
#include "scenario.hpp"

__global__ void gather(unsigned* arrived, bool waits) {
  if (threadIdx.x == 0) atomicAdd(arrived, 1);
  while (waits && threadIdx.x == 0 && atomicAdd(arrived, 0) < gridDim.x) continue;  // root
  __syncthreads();
}

void fixed_grid(bool broken) {
  const device_array<unsigned> arrived(1);
  gather<<<48, 32>>>(arrived.data(), broken);
}

// Two blocks for each SM fit on any GPU. Forty more do not fit on a very small one.
void grid_from_sms(bool broken) {
  const device_array<unsigned> arrived(1);
  const unsigned sms = warpdog::detail::device_attribute(cudaDevAttrMultiProcessorCount);
  gather<<<2 * sms + (broken ? 40 : 0), 32>>>(arrived.data(), true);
}

__global__ void scan(volatile unsigned* sums, unsigned* tickets) {
  const unsigned place = tickets != nullptr ? atomicAdd(tickets, 1) : blockIdx.x;
  while (place != 0 && sums[place - 1] == 0) continue;  // root
  sums[place] = (place != 0 ? sums[place - 1] : 0) + 1;
}

void look_back(bool broken) {
  const device_array<unsigned> words(21);
  scan<<<20, 1>>>(words.data(), broken ? nullptr : words.data() + 20);
  expect_equal(words.to_host()[19], 20);
}

// The consumer looks for the item, and then says that it sleeps. An item that comes just between the two is missed.
__global__ void hand_over(volatile unsigned* words, bool looks_again) {
  volatile unsigned &item = words[0], &sleeps = words[1], &alarm = words[2];
  for (unsigned i = 0; i < 20; ++i) words[4 + blockIdx.x] = i;
  const unsigned role = atomicAdd(const_cast<unsigned*>(words + 3), 1);
  if (role == 0) {
    __nanosleep(20'000);
    item = 1;
    if (sleeps != 0) alarm = 1;
  } else if (role == 1 && item == 0) {
    sleeps = 1;
    while (alarm == 0 && !(looks_again && item != 0)) continue;  // root
  }
}

void lost_wakeup(bool broken) {
  const device_array<unsigned> words(12);
  hand_over<<<8, 1>>>(words.data(), !broken);
}

__global__ void cross(warpdog::watch watch, ref<warpdog::mutex> locks, bool broken) {
  warpdog::block self(watch);
  const unsigned first = broken ? blockIdx.x : 0;
  warpdog::mutex one(self, locks[first]), other(self, locks[1 - first]);
  if (blockIdx.x == 1) __nanosleep(30'000);
  const warpdog::lock_guard outer(one);
  const warpdog::lock_guard inner(other);  // root
}

void crossed_mutexes(bool broken) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::mutex> locks("lock", {2});
  cross<<<2, 1>>>(watch, locks, broken);
}

__global__ void increment(unsigned* count, bool is_atomic) {
  __nanosleep(blockIdx.x * 1000);
  const unsigned before = atomicAdd(count, is_atomic ? 1 : 0);
  if (!is_atomic) atomicExch(count, before + 1);
}

void lost_update(bool broken) {
  const device_array<unsigned> count(1);
  increment<<<4, 1>>>(count.data(), !broken);
  expect_equal(count.to_host()[0], 4);
}

// Prints a hash of the order in which things happened, through waits that are long enough to serve the watchdog.
__global__ void leave_a_trail(warpdog::watch watch, ref<warpdog::grid_barrier> shared, unsigned* trail) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  for (unsigned round = 0; round < 3; ++round) {
    if (blockIdx.x == round) pause_us(12'000);
    barrier.arrive_and_wait();
    atomicAdd(trail + 1, atomicAdd(trail, 1) * (blockIdx.x * 64 + threadIdx.x) + static_cast<unsigned>(clock64()));
  }
}

template <bool HostPolls>
void trail(bool /*broken*/) {
  const owner<warpdog::watch> watches[2];
  const owner<warpdog::grid_barrier> barriers("step", {2});
  const device_array<unsigned> words(2);
  const stream on[2];
  for (unsigned i = 0; i < 2; ++i) {
    leave_a_trail<<<3, 40, 0, on[i]>>>(watches[i], barriers.get()[i], words.data());
    usleep(static_cast<unsigned>(getpid()) % 7 * 300);
  }
  while (HostPolls && cudaStreamQuery(on[0]) == cudaErrorNotReady) usleep(4000);
  check(cudaDeviceSynchronize());
  std::printf("%u\n", words.to_host()[1]);
}

__global__ void meet(warpdog::watch watch, ref<warpdog::grid_barrier> shared) {
  warpdog::block self(watch);
  warpdog::grid_barrier(self, shared).arrive_and_wait();
}

void wide_barrier(bool /*broken*/) {
  const owner<warpdog::watch> watch;
  const owner<warpdog::grid_barrier> barrier("step");
  meet<<<41, 544>>>(watch, barrier);
}

__global__ void count_in(unsigned* arrived, bool plainly) {
  if (plainly)
    *arrived = *arrived + 1;
  else
    atomicAdd(arrived, 1);
  while (*static_cast<volatile unsigned*>(arrived) < blockDim.x) continue;  // root
}

void plain_count(bool broken) {
  const device_array<unsigned> arrived(1);
  count_in<<<1, 32>>>(arrived.data(), broken);
}

__device__ volatile int b;

__global__ void await_b() {
  while (b == 0) continue;  // root
}
__global__ void set_b() { b = 1; }

void two_streams(bool /*broken*/) {
  const stream one, other;
  await_b<<<1, 1, 0, one>>>();
  set_b<<<1, 1, 0, other>>>();
  check(cudaDeviceSynchronize());
}

// Block 0 finds it at once. Until that has started, the other searches for seconds, and gives up.
__global__ void search() {
  if (blockIdx.x == 0) b = 1;
  for (const auto until = warpdog::detail::now() + 2'000'000'000; b == 0 && warpdog::detail::now() < until;)
    __nanosleep(100'000);
}

void slow_search(bool /*broken*/) { search<<<2, 1>>>(); }

// Its waiters keep writing, so only a kernel timeout ends it.
__global__ void gather_and_count(unsigned* arrived, unsigned* polls, bool waits) {
  atomicAdd(arrived, 1);
  while (waits && *static_cast<volatile unsigned*>(arrived) < gridDim.x) {
    atomicAdd(polls, 1);
    __nanosleep(100'000);
  }
}

// The host takes so long to start that the timeouts of a search lie beyond a small budget.
void slow_start(bool broken) {
  usleep(500'000);
  const device_array<unsigned> words(2);
  gather_and_count<<<8, 1>>>(words.data(), words.data() + 1, broken);
}

// On a GPU that holds one block, it is the host that never ends.
void slow_host(bool /*broken*/) {
  fixed_grid(false);
  check(cudaDeviceSynchronize());
  if (warpdog::occupancy_of(gather, 32).blocks() == 1) pause();
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"fixed_grid", fixed_grid},
                       {"grid_from_sms", grid_from_sms},
                       {"look_back", look_back},
                       {"lost_wakeup", lost_wakeup},
                       {"crossed_mutexes", crossed_mutexes},
                       {"lost_update", lost_update},
                       {"trail", trail<false>},
                       {"polled_trail", trail<true>},
                       {"slow_start", slow_start},
                       {"slow_host", slow_host},
                       {"plain_count", plain_count},
                       {"two_streams", two_streams},
                       {"slow_search", slow_search},
                       {"wide_barrier", wide_barrier}});
}
