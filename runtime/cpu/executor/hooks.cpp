// Kernel source is compiled with -fsanitize=thread and -fsanitize-coverage=trace-pc, and linked with these functions
// in place of the sanitizers. The compiler calls them at each memory access and basic block, so any loop can be
// pre-empted, at a point that depends on the program alone. Host code in the same files calls them too, to no effect.
#include <cstddef>
#include <cstdint>

#include "scheduler.hpp"

namespace {

using warpdog::cpu::Scheduler;
using warpdog::cpu::steps_left;

constexpr std::int64_t plain = 1;
// A volatile or atomic access is likely to be a poll, which should not keep the core for long.
constexpr std::int64_t contended = 20;

[[gnu::noinline]] void preempt() { Scheduler::Call().scheduler.yield(); }

void step(std::int64_t cost) {
  if (steps_left > cost)
    steps_left -= cost;
  else if (steps_left != 0)
    preempt();
}

}  // namespace

#define ACCESS_HOOKS(bytes)                                    \
  void __tsan_read##bytes(void*) { step(plain); }              \
  void __tsan_write##bytes(void*) { step(plain); }             \
  void __tsan_volatile_read##bytes(void*) { step(contended); } \
  void __tsan_volatile_write##bytes(void*) { step(contended); }

#define UPDATE_HOOK(bits, name, builtin)                                                       \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value, int) { \
    step(contended);                                                                           \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                               \
  }

#define EXCHANGE_HOOK(bits, name)                                                                                   \
  bool __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t value, int, int) { \
    step(contended);                                                                                                \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);             \
  }

#define ATOMIC_HOOKS(bits)                                                                \
  uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t* at, int) {              \
    step(contended);                                                                      \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                         \
  }                                                                                       \
  void __tsan_atomic##bits##_store(uint##bits##_t* at, uint##bits##_t value, int order) { \
    step(contended);                                                                      \
    if (order == __ATOMIC_SEQ_CST)                                                        \
      __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                      \
    else                                                                                  \
      __atomic_store_n(at, value, __ATOMIC_RELEASE);                                      \
  }                                                                                       \
  UPDATE_HOOK(bits, exchange, __atomic_exchange_n)                                        \
  UPDATE_HOOK(bits, fetch_add, __atomic_fetch_add)                                        \
  UPDATE_HOOK(bits, fetch_sub, __atomic_fetch_sub)                                        \
  UPDATE_HOOK(bits, fetch_and, __atomic_fetch_and)                                        \
  UPDATE_HOOK(bits, fetch_or, __atomic_fetch_or)                                          \
  UPDATE_HOOK(bits, fetch_xor, __atomic_fetch_xor)                                        \
  UPDATE_HOOK(bits, fetch_nand, __atomic_fetch_nand)                                      \
  EXCHANGE_HOOK(bits, compare_exchange_strong)                                            \
  EXCHANGE_HOOK(bits, compare_exchange_weak)

// NOLINTBEGIN(readability-non-const-parameter): the builtins write through these pointers
extern "C" {

void __sanitizer_cov_trace_pc() { step(plain); }

void __tsan_init() {}
void __tsan_vptr_update(void**, void*) {}
void __tsan_read_range(void*, std::size_t) { step(plain); }
void __tsan_write_range(void*, std::size_t) { step(plain); }
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)
}
// NOLINTEND(readability-non-const-parameter)
