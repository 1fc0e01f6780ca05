// What kernel code calls in the executor.
#include <atomic>

#include <warpdog/cpu/instructions.hpp>

#include "scheduler.hpp"

using warpdog::cpu::Scheduler;

void __threadfence_system() { std::atomic_thread_fence(std::memory_order_seq_cst); }

void __nanosleep(unsigned ns) { Scheduler::Call().scheduler.sleep(ns); }

void __trap() { Scheduler::Call().scheduler.trap(cudaErrorLaunchFailure); }

namespace warpdog::cpu {

block_votes sync_block(bool vote) {
  const Scheduler::Call call;
  if (call.thread.block->arrive(call.thread, vote)) call.scheduler.suspend();
  return call.thread.block->votes();
}

const warp_values& sync_warp(unsigned mask, std::uint64_t value) {
  const Scheduler::Call call;
  if (call.thread.block->arrive_in_warp(call.thread, mask, value)) call.scheduler.suspend();
  return call.thread.warp_result;
}

unsigned lane() { return Scheduler::Call().thread.index % warpSize; }

void share_bytes(const volatile void* variable, size_t bytes) {
  if (steps_left == 0)
    SharedMemory::add_to_all(variable, bytes);
  else
    Scheduler::Call().thread.block->shared.add(variable, bytes);
}

void* dynamic_shared_base() { return SharedMemory::dynamic_base(); }

}  // namespace warpdog::cpu

namespace warpdog::detail {

word now() { return Scheduler::Call().scheduler.clock(); }
word grid_id() { return Scheduler::Call().thread.block->grid.id; }
unsigned sm_id() { return Scheduler::Call().thread.block->sm % cpu::machine().sms; }
unsigned dynamic_shared_bytes() { return static_cast<unsigned>(Scheduler::Call().thread.block->grid.shared_bytes); }

}  // namespace warpdog::detail
