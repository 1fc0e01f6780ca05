// Healthy kernels for the CPU executor whose progress is easy to miss. Those that can be broken then never end.
#include <strings.h>

#include <algorithm>

#include "scenario.hpp"

// Counts through all keys of so many binary digits, each of which only ever takes two values.
__device__ void count_through(unsigned* key, unsigned digits, bool wraps) {
  for (unsigned i = 0; i < digits; ++i) key[i] = 0;
  for (;;) {
    unsigned i = 0;
    while (i < digits && ++key[i] == 2) key[i++] = 0;
    if (i == digits && !wraps) return;
  }
}

__global__ void count_in_shared(unsigned digits, bool wraps) {
  __shared__ unsigned key[32];
  count_through(key, digits, wraps);
}

__global__ void count_in_global(unsigned* keys, unsigned digits, bool wraps) {
  count_through(keys + blockIdx.x * digits, digits, wraps);
}

void shared_digits(bool broken) { count_in_shared<<<1, 1>>>(broken ? 3 : 24, broken); }

void global_digits(bool broken) {
  const device_array<unsigned> keys(48);
  count_in_global<<<broken ? 1 : 2, 1>>>(keys.data(), broken ? 3 : 24, broken);
}

// Each thread has one digit in a register, and no memory is written at all.
__global__ void count_in_lanes(bool wraps) {
  for (bool digit = false;;) {
    const unsigned ones = __ballot_sync(~0U, digit), lower = (1U << threadIdx.x) - 1;
    if (ones == (1U << blockDim.x) - 1 && !wraps) return;
    digit = digit != ((ones & lower) == lower);
  }
}

void lane_digits(bool broken) { count_in_lanes<<<1, broken ? 3 : 16>>>(broken); }

__global__ void count_in_threads(bool wraps) {
  for (bool digit = false; __syncthreads_and(digit) == 0 || wraps;) {
    for (unsigned place = 0; place < blockDim.x; ++place) {
      if (place == threadIdx.x) digit = !digit;
      if (__syncthreads_or(place == threadIdx.x && digit) != 0) break;
    }
  }
}

void thread_digits(bool broken) { count_in_threads<<<1, broken ? 3 : 14>>>(broken); }

// Each block has one digit in a register, and hands its carry to the next. Memory alone takes very few states.
__global__ void count_in_blocks(volatile bool* carries) {
  volatile bool &own = carries[blockIdx.x], &next = carries[blockIdx.x + 1], &overflow = carries[gridDim.x];
  for (bool digit = false; !overflow;) {
    if (blockIdx.x != 0 && !own) continue;
    digit = !digit;
    if (!digit) next = true;
    while (next && !overflow) continue;
    own = false;
  }
}

void block_digits(bool /*broken*/) {
  const device_array<char> carries(16);
  count_in_blocks<<<15, 1>>>(reinterpret_cast<bool*>(carries.data()));
}

// A queue of characters. The kernels shorten it by one until it is empty, with registers that never change, so that
// only memory shows their progress. Broken, they copy it as it is.
constexpr std::size_t queue_size = 12'000;

template <class Copy>
__global__ void drain(char* items, char* spare, unsigned skipped, Copy copy) {
  while (items[0] != '\0') {
    copy(spare, items + skipped);
    copy(items, spare);
  }
}

// The queue is on the host's heap, of which the executor takes no digest, so only its hooks can see these writes.
template <class Copy>
std::function<void(bool)> draining(Copy copy) {
  return [copy](bool broken) {
    std::vector<char> items(queue_size + 1), spare(queue_size + 1);
    std::fill_n(items.begin(), queue_size - 1, 'a');
    drain<<<1, 1>>>(items.data(), spare.data(), broken ? 0 : 1, copy);
    check(cudaDeviceSynchronize());
  };
}

__global__ void trim(char* items) {
  while (items[0] != '\0') memset(strchr(items, '\0') - 1, 0, 1);
}

void trimming(bool /*broken*/) {
  std::string items(queue_size, 'a');
  trim<<<1, 1>>>(items.data());
  check(cudaDeviceSynchronize());
}

struct queue {
  char items[queue_size];
};

// GCC has no hook for the store of a struct that a call returns.
__device__ __noinline__ queue popped(const queue& from) {
  queue rest{};
  memcpy(rest.items, from.items + 1, queue_size - 1);
  return rest;
}

// The second block waits for the first for longer than the stall timeout.
__global__ void drain_by_value(queue* items, volatile unsigned* is_done) {
  while (blockIdx.x == 1 && *is_done == 0) __nanosleep(100'000);
  while (blockIdx.x == 0 && items->items[0] != '\0') {
    *items = popped(*items);
    __nanosleep(slow_ms * 1'000'000 / queue_size);
  }
  *is_done = 1;
}

void returned_struct(bool /*broken*/) {
  const device_array<queue> items(1);
  const device_array<unsigned> is_done(1);
  check(cudaMemset(items.data(), 'a', queue_size - 1));
  drain_by_value<<<2, 1>>>(items.data(), is_done.data());
}

// Nor has snprintf any hook.
void drain_by_printing(queue* both, bool broken) {
  check(cudaMemset(both, 'a', queue_size - 1));
  drain<<<1, 1>>>(both[0].items, both[1].items, broken ? 0 : 1,
                  [](char* to, const char* from) { snprintf(to, queue_size, "%s", from); });
}

void printed_to_device(bool broken) { drain_by_printing(device_array<queue>(2).data(), broken); }

__device__ queue static_queues[2];

void printed_to_static(bool broken) { drain_by_printing(static_queues, broken); }

int main(int argc, char** argv) {
  constexpr std::size_t all = queue_size;
  // NOLINTBEGIN(bugprone-not-null-terminated-result): the queues start out with their terminators
  return run_scenario(
      argc, argv,
      {{"shared_digits", shared_digits},
       {"global_digits", global_digits},
       {"lane_digits", lane_digits},
       {"thread_digits", thread_digits},
       {"block_digits", block_digits},
       {"memcpy", draining([](char* a, const char* b) { memcpy(a, b, all); })},
       {"memmove", draining([](char* a, const char* b) { memmove(a, b, all); })},
       {"mempcpy", draining([](char* a, const char* b) { mempcpy(a, b, all); })},
       {"memccpy", draining([](char* a, const char* b) { memccpy(a, b, 0, all); })},
       {"bcopy", draining([](char* a, const char* b) { bcopy(b, a, all); })},
       {"strcpy", draining([](char* a, const char* b) { strcpy(a, b); })},
       {"stpcpy", draining([](char* a, const char* b) { stpcpy(a, b); })},
       {"strncpy", draining([](char* a, const char* b) { strncpy(a, b, all); })},
       {"stpncpy", draining([](char* a, const char* b) { stpncpy(a, b, all); })},
       {"strcat", draining([](char* a, const char* b) { *a = 0, strcat(a, b); })},
       {"strncat", draining([](char* a, const char* b) { *a = 0, strncat(a, b, all); })},
       {"std::copy", draining([](char* a, const char* b) { std::copy_n(b, all, a); })},
       {"builtin_memcpy", draining([](char* a, const char* b) { __builtin_memcpy(a, b, all); })},
       {"checked_memcpy", draining([](char* a, const char* b) { __builtin___memcpy_chk(a, b, all, all); })},
       {"checked_strcpy", draining([](char* a, const char* b) { __builtin___strcpy_chk(a, b, all); })},
       {"memset", trimming},
       {"returned_struct", returned_struct},
       {"printed_to_device", printed_to_device},
       {"printed_to_static", printed_to_static}});
  // NOLINTEND(bugprone-not-null-terminated-result)
}
