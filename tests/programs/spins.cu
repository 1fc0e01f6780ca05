// Hand-written waits, with none of warpdog's primitives, for the CPU executor.
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "scenario.hpp"

__device__ unsigned baton;

__global__ void relay(unsigned absent) {
  if (blockIdx.x == absent) return;
  if (threadIdx.x == 0) {
    while (atomicAdd(&baton, 0) != blockIdx.x) __nanosleep(100);  // root
    atomicExch(&baton, blockIdx.x + 1);
  }
  __syncthreads();
}

void turn_skipped(bool broken) { relay<<<9, 40>>>(broken ? 3 : ~0U); }

// Its count of polls keeps it from ever repeating itself.
__global__ void meet(unsigned* arrived, unsigned absent, unsigned* polls) {
  if (blockIdx.x == absent) return;
  if (threadIdx.x == 0) {
    unsigned count = 0;
    atomicAdd(arrived, 1);
    while (*static_cast<volatile unsigned*>(arrived) < gridDim.x) ++count;  // root
    *polls = count;
  }
  __syncthreads();
}

void counted_polls(bool broken) {
  const device_array<unsigned> words(2);
  meet<<<6, 32>>>(words.data(), broken ? 4 : ~0U, words.data() + 1);
}

void counter_too_large(bool broken) {
  const device_array<unsigned> words(2);
  const unsigned room = warpdog::occupancy_of(meet, 1024).blocks();
  std::printf("room %u\n", room);
  meet<<<room + (broken ? 7 : 0), 1024>>>(words.data(), ~0U, words.data() + 1);
}

__device__ void take(int* lock) {
  do {
    while (*static_cast<volatile int*>(lock) != 0) continue;  // root
  } while (atomicCAS(lock, 0, 1) != 0);
}

__global__ void cross(int* locks, bool broken) {
  const unsigned first = broken ? blockIdx.x : 0;
  take(locks + first);
  __nanosleep(50'000);
  take(locks + 1 - first);
  atomicExch(locks, 0);
  atomicExch(locks + 1, 0);
}

void locks_crossed(bool broken) {
  const device_array<int> locks(2);
  cross<<<2, 1>>>(locks.data(), broken);
}

__global__ void leak(int* lock, unsigned leaker) {
  while (atomicExch(lock, 1) == 1) continue;  // root
  if (blockIdx.x * blockDim.x + threadIdx.x != leaker) *lock = 0;
}

void lock_leaked(bool broken) {
  const device_array<int> lock(1);
  leak<<<4, 8>>>(lock.data(), broken ? 1 : ~0U);
}

void lock_leaked_earlier(bool broken) {
  const device_array<int> lock(1);
  leak<<<1, 1>>>(lock.data(), broken ? 0 : ~0U);
  leak<<<4, 8>>>(lock.data(), ~0U);
}

__global__ void leak_in_block(unsigned leaker) {
  __shared__ int lock;
  if (threadIdx.x == 0) lock = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) continue;  // root
  if (threadIdx.x != leaker || blockIdx.x != 1) atomicExch(&lock, 0);
}

void shared_lock_leaked(bool broken) { leak_in_block<<<3, 64>>>(broken ? 0 : ~0U); }

__global__ void look_back(volatile int* ready, unsigned absent) {
  __shared__ bool go;
  if (blockIdx.x == absent) return;
  do {
    __syncthreads();
    if (threadIdx.x == 0) go = blockIdx.x == 0 || ready[blockIdx.x - 1] != 0;  // root
    __syncthreads();
  } while (!go);
  ready[blockIdx.x] = 1;
}

void block_polls(bool broken) {
  const device_array<int> ready(8);
  look_back<<<8, 64>>>(ready.data(), broken ? 2 : ~0U);
}

__global__ void vote(unsigned mask) {
  if (threadIdx.x < 20) __syncwarp(mask);  // root
  __syncthreads();
}

void warp_split(bool broken) { vote<<<1, 64>>>(broken ? ~0U : (1U << 20) - 1); }

__global__ void chase(const unsigned* next, unsigned* end) {
  unsigned at = blockIdx.x;
  while (next[at] != 0) at = next[at];  // root
  *end = at;
}

void list_with_a_loop(bool broken) {
  const device_array<unsigned> next({0, 0, 3, 4, broken ? 3U : 0U}), end(1);
  chase<<<3, 32>>>(next.data(), end.data());
}

// Each makes way for the other, for as long as a third block has not said who goes.
__global__ void be_polite(volatile unsigned* words) {
  if (blockIdx.x == 2) words[1] = words[2];
  while (blockIdx.x < 2 && words[1] == 0) words[0] = blockIdx.x + 1;  // root
}

void livelock(bool broken) {
  const device_array<unsigned> words({0, 0, broken ? 0U : 1U});
  be_polite<<<3, 1>>>(words.data());
}

__global__ void await(const volatile unsigned* flag) {
  while (*flag == 0) continue;  // root
}

// The host is blocked, but another of its threads is not.
void other_host_thread(bool broken) {
  const device_array<unsigned> flag(1);
  const stream waiting, copying;
  await<<<1, 1, 0, waiting>>>(flag.data());
  std::thread helper([&] {
    usleep(broken ? 3'000'000 : 100'000);
    cudaMemsetAsync(flag.data(), 1, sizeof(unsigned), copying);
  });
  const cudaError_t status = cudaStreamSynchronize(waiting);
  helper.detach();
  check(status);
}

__global__ void echo(volatile unsigned* words) {
  words[0] = 1;
  while (words[1] == 0) continue;  // root
}

void host_polls(bool broken) {
  volatile unsigned* words = nullptr;
  check(cudaMallocHost(&words, 2 * sizeof(unsigned)));
  echo<<<1, 1>>>(words);
  while (words[0] == 0) continue;
  words[1] = broken ? 0 : 1;
}

// The host has work for the kernel after this long.
volatile unsigned* start_worker(unsigned seconds) {
  volatile unsigned* job = nullptr;
  check(cudaMallocHost(&job, sizeof(unsigned)));
  await<<<1, 1>>>(job);
  sleep(seconds);
  return job;
}

void late_host(bool /*broken*/) { *start_worker(3) = 1; }

void idle_worker(bool /*broken*/) {
  start_worker(4);
  std::exit(0);
}

// None of these is a hang, though each goes on for longer than the stall timeout or looks the same for a while.
__global__ void be_slow(volatile unsigned* flag, unsigned* count) {
  for (unsigned tries = 0; tries < 20'000 && *flag == 0; ++tries) continue;
  for (const long long until = clock64() + 20'000'000; clock64() < until && *flag == 0;) continue;
  while (++count[blockIdx.x] < 300'000 && *flag == 0) continue;
  for (unsigned i = 0; i < slow_ms; ++i) __nanosleep(1'000'000);
  if (blockIdx.x == 0) {
    for (unsigned i = 0; i < slow_ms; ++i, ++count[0]) __nanosleep(1'000'000);
    *flag = 1;
  }
  while (*flag == 0) continue;
}

void slow(bool /*broken*/) {
  const device_array<unsigned> words(3);
  be_slow<<<2, 1>>>(words.data(), words.data() + 1);
}

__global__ void count_up(volatile unsigned long long* count, unsigned long long step) {
  for (unsigned long long i = 0; i != 1001; i += step) *count = i;  // root
}

void overshoot(bool broken) {
  const device_array<unsigned long long> count(1);
  count_up<<<1, 1>>>(count.data(), broken ? 2 : 1);
}

__global__ void await_flag(const volatile unsigned* flag) {
  while (*flag == 0) continue;
}

// The process that is going to set the flag is stopped for longer than the stall timeout.
void stopped_peer(bool /*broken*/) {
  auto* flag = static_cast<unsigned*>(mmap(nullptr, 4, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t peer = fork();
  expect(peer >= 0, "a child");
  if (peer == 0) {
    relay<<<1, 1>>>(1);
    check(cudaDeviceSynchronize());
    raise(SIGSTOP);
    *flag = 1;
    _exit(0);
  }
  waitpid(peer, nullptr, WUNTRACED);
  const std::jthread waker([peer] {
    usleep(2000 * slow_ms);
    kill(peer, SIGCONT);
  });
  await_flag<<<1, 1>>>(flag);
  check(cudaDeviceSynchronize());
}

// Work of uneven length, in no order of the blocks, that writes nothing.
__device__ float work_unevenly(unsigned block) {
  float x = 1;
  for (unsigned i = 0; i < 5000 * ((block + 1) * 5 % 8 + 1); ++i) x = x * 0.999F + 1;
  return x;
}

__global__ void meet_late(unsigned* arrived, float* out, unsigned absent) {
  if (blockIdx.x == absent) return;
  out[blockIdx.x] = work_unevenly(blockIdx.x);
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*static_cast<volatile unsigned*>(arrived) < gridDim.x) continue;  // root
  }
  __syncthreads();
}

template <unsigned Threads>
void late_arrivals(bool broken) {
  const device_array<unsigned> arrived(1);
  const device_array<float> out(8);
  meet_late<<<8, Threads>>>(arrived.data(), out.data(), broken ? 5 : ~0U);
}

struct ticket_lock {
  unsigned next;
  volatile unsigned serving;
  unsigned polls;
};

enum class slip { none, returns_holding, returns_waiting, keeps_for_next_round };

__global__ void queue_up(ticket_lock* lock, float* out, slip of_block_5, bool counts_polls) {
  const slip own = blockIdx.x == 5 ? of_block_5 : slip::none;
  for (unsigned round = 0; round < 2; ++round) {
    out[blockIdx.x] = work_unevenly(blockIdx.x + round);
    const unsigned ticket = atomicAdd(&lock->next, 1);
    if (own == slip::returns_waiting) return;
    while (lock->serving != ticket)  // root
      if (counts_polls) atomicAdd(&lock->polls, 1);
    if (own == slip::returns_holding && round == 1) return;
    if (own != slip::keeps_for_next_round) lock->serving = ticket + 1;
  }
}

template <slip Slip, bool CountsPolls = false>
void tickets(bool broken) {
  const device_array<ticket_lock> lock(1);
  const device_array<float> out(8);
  queue_up<<<8, 1>>>(lock.data(), out.data(), broken ? Slip : slip::none, CountsPolls);
}

void tickets_half_reset(bool broken) {
  const device_array<ticket_lock> lock(1);
  const device_array<float> out(8);
  queue_up<<<8, 1>>>(lock.data(), out.data(), slip::none, false);
  if (broken) check(cudaMemset(const_cast<unsigned*>(&lock.data()->serving), 0, sizeof(unsigned)));
  queue_up<<<8, 1>>>(lock.data(), out.data(), slip::none, false);
}

__global__ void add_by_swapping(int* total, float amount) {
  float expected = 0, found = 0;
  do {
    expected = found;
    const float sum = expected + amount;
    found = __int_as_float(atomicCAS(total, __float_as_int(expected), __float_as_int(sum)));  // root
  } while (found != expected);
}

void swaps_nan(bool broken) {
  const device_array<int> total(1);
  add_by_swapping<<<4, 1>>>(total.data(), broken ? NAN : 1);
}

// A NaN stands for a value that has not come yet, so this is a wait.
__global__ void await_number(int* value, bool is_sent) {
  if (blockIdx.x == 1 && is_sent) atomicExch(value, __float_as_int(1));
  while (blockIdx.x == 0 && isnan(__int_as_float(atomicAdd(value, 0)))) continue;  // root
}

void awaits_number(bool broken) {
  const device_array<int> value(std::vector{__float_as_int(NAN)});
  await_number<<<2, 1>>>(value.data(), !broken);
}

// The host never blocks. It calls `is_busy` until the kernel has ended, with this pause.
template <class Query>
void poll_the_device(bool broken, unsigned pause_us, cudaStream_t on, Query is_busy) {
  relay<<<9, 1, 0, on>>>(broken ? 3 : ~0U);
  while (is_busy()) usleep(pause_us);
}

template <unsigned PauseUs>
void queries_stream(bool broken) {
  poll_the_device(broken, PauseUs, nullptr, [] { return cudaStreamQuery(nullptr) == cudaErrorNotReady; });
}

// It also looks at how far the kernel has got.
void queries_event(bool broken) {
  const stream working, copying;
  cudaEvent_t ended = nullptr;
  poll_the_device(broken, 5000, working, [&] {
    if (ended == nullptr) check(cudaEventCreate(&ended)), check(cudaEventRecord(ended, working));
    unsigned turn = 0;
    cudaMemcpyFromSymbolAsync(&turn, baton, sizeof turn, 0, cudaMemcpyDeviceToHost, copying);
    return cudaEventQuery(ended) == cudaErrorNotReady;
  });
}

// The host ends the wait itself, after many queries.
void queries_then_signals(bool /*broken*/) {
  const device_array<unsigned> flag(1);
  const stream waiting, copying;
  await<<<1, 1, 0, waiting>>>(flag.data());
  for (unsigned queries = 0; cudaStreamQuery(waiting) == cudaErrorNotReady; usleep(5000))
    if (++queries == 100) check(cudaMemsetAsync(flag.data(), 1, sizeof(unsigned), copying));
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"turn_skipped", turn_skipped},
                       {"counted_polls", counted_polls},
                       {"counter_too_large", counter_too_large},
                       {"locks_crossed", locks_crossed},
                       {"lock_leaked", lock_leaked},
                       {"lock_leaked_earlier", lock_leaked_earlier},
                       {"shared_lock_leaked", shared_lock_leaked},
                       {"block_polls", block_polls},
                       {"warp_split", warp_split},
                       {"list_with_a_loop", list_with_a_loop},
                       {"livelock", livelock},
                       {"other_host_thread", other_host_thread},
                       {"host_polls", host_polls},
                       {"late_host", late_host},
                       {"idle_worker", idle_worker},
                       {"slow", slow},
                       {"stopped_peer", stopped_peer},
                       {"late_arrivals", late_arrivals<1>},
                       {"late_warps", late_arrivals<40>},
                       {"ticket_kept", tickets<slip::returns_holding>},
                       {"ticket_dropped", tickets<slip::returns_waiting>},
                       {"ticket_taken_twice", tickets<slip::keeps_for_next_round>},
                       {"ticket_kept_counting", tickets<slip::returns_holding, true>},
                       {"tickets_half_reset", tickets_half_reset},
                       {"queries_often", queries_stream<0>},
                       {"queries_seldom", queries_stream<20'000>},
                       {"queries_event", queries_event},
                       {"queries_then_signals", queries_then_signals},
                       {"swaps_nan", swaps_nan},
                       {"awaits_number", awaits_number},
                       {"overshoot", overshoot}});
}
