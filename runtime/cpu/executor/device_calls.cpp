// What kernel code calls in the executor.
#include <atomic>

#include <warpdog/cpu/instructions.hpp>
#include <warpdog/cpu/libcudacxx.hpp>

#include "scheduler.hpp"

using warpdog::cpu::Call;
using warpdog::cpu::Scheduler;

void __threadfence_system() { std::atomic_thread_fence(std::memory_order_seq_cst); }

void __nanosleep(unsigned ns) {
  constexpr unsigned longest_ns = 1'000'000;  // as on a GPU
  Call().sleep(ns < longest_ns ? ns : longest_ns);
}

long long clock64() { return static_cast<long long>(Call().read_clock()); }

void __trap() { Call().trap(cudaErrorLaunchFailure); }

namespace warpdog::cpu {

block_votes sync_block(const barrier_arrival& arrival) {
  const Call call;
  call.meet_block(arrival);
  return call.thread.votes;
}

block_votes sync_named(const barrier_arrival& arrival) {
  const Call call;
  if (arrival.number >= named_barriers || arrival.threads % warpSize != 0)
    call.fail(cudaErrorIllegalInstruction, "uses barrier " + std::to_string(arrival.number) + " for " +
                                               std::to_string(arrival.threads) +
                                               " threads; the number must be below 16, and the count a multiple of 32");
  call.meet_block(arrival);
  return call.thread.votes;
}

const warp_values& sync_warp(unsigned mask, std::uint64_t value) {
  Thread& thread = Scheduler::instance().running();
  // A lane by itself waits for nobody. It must not enter the scheduler, since code that serves the watchdog comes here.
  if ((mask & ~(1U << lane())) == 0) {
    const std::int64_t steps = detail::swap_steps(0);
    thread.block->arrive_in_warp(thread, mask, value);
    detail::swap_steps(steps);
    return *thread.warp_result;
  }
  Call().meet_warp(mask, value);
  return *thread.warp_result;
}

std::chrono::nanoseconds time_here() {
  return is_in_kernel() ? std::chrono::nanoseconds(Call().read_clock())
                        : std::chrono::steady_clock::now().time_since_epoch();
}

unsigned converge() { return Call().converge(); }

unsigned lane() { return Scheduler::instance().running().index % warpSize; }

void share_bytes(const volatile void* variable, size_t bytes) {
  if (!is_in_kernel())
    SharedMemory::add_to_all(variable, bytes);
  else
    Call().thread.block->shared.add(variable, bytes);
}

void* dynamic_shared_base() { return SharedMemory::dynamic_base(); }

}  // namespace warpdog::cpu

namespace warpdog::detail {

word now() { return !cpu::is_in_kernel() ? Scheduler::instance().clock() : Call().read_clock(); }
word grid_id() { return Scheduler::instance().running().block->grid.id; }
unsigned sm_id() { return Scheduler::instance().running().block->sm % cpu::machine().sms; }
unsigned dynamic_shared_bytes() {
  return static_cast<unsigned>(Scheduler::instance().running().block->grid.shared_bytes);
}

// All threads share one host core, so a waiter sleeps between polls: for polls^2 ns, up to 250 us.
void relax(unsigned polls) {
  constexpr unsigned polls_to_longest_sleep = 500;
  const unsigned root = polls < polls_to_longest_sleep ? polls : polls_to_longest_sleep;
  Call().wait_watched(root * root);
}

std::int64_t swap_steps(std::int64_t steps) {
  const std::int64_t before = cpu::steps_left;
  cpu::steps_left = steps;
  return before;
}

}  // namespace warpdog::detail
