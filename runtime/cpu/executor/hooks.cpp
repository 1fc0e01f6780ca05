// Kernel source is compiled with -fsanitize=thread and -fsanitize-coverage, and linked with these functions in place
// of the sanitizers. The compiler calls them at each memory access, basic block and comparison, so any loop can be
// pre-empted, at a point that depends on the program alone. Host code in the same files calls them too, to no effect.
// translate/inline_hooks.cpp does the first test of the most frequent ones in line.
#include <cstddef>
#include <cstdint>

#include "scheduler.hpp"

#define CALLER __builtin_return_address(0)

namespace {

using namespace warpdog::cpu;

[[gnu::noinline]] void preempt(const void* pc) { Call(pc).preempt(); }

void step(const void* pc) {
  if (steps_left > 1)
    --steps_left;
  else if (is_in_kernel())
    preempt(pc);
}

void read(const void* pc) {
  if (watches_closely) step(pc);
}

[[gnu::noinline]] void write_after_turn(const void* at, std::size_t size, const void* pc) {
  preempt(pc);
  Scheduler::instance().note_ordinary_write(at, size, pc);
}

// It makes no call but as its last act, so that it has no registers to save.
[[gnu::always_inline]] inline void write(const void* at, std::size_t size, const void* pc) {
  if (steps_left > 1) {
    --steps_left;
    Scheduler::instance().note_ordinary_write(at, size, pc);
  } else if (is_in_kernel()) {
    write_after_turn(at, size, pc);
  }
}

void write_range(const void* at, std::size_t size, const void* pc) {
  step(pc);
  if (is_in_kernel()) Call(pc).note_range_write(at, size);
}

void compare(word a, word b, const void* pc) {
  if (is_in_kernel() && Scheduler::is_inspecting) {
    const Call call(pc);
    call.scheduler.inspection()->activity_of(call.thread).note_comparison(a, b);
  }
}

void compare_floats(double a, double b, const void* pc) {
  if (is_in_kernel() && Scheduler::is_inspecting && __builtin_isunordered(a, b) != 0) {
    const Call call(pc);
    call.scheduler.inspection()->activity_of(call.thread).compares_nan = true;
  }
}

template <class T>
T load(const void* at, const void* pc) {
  const auto now = [&] { return __atomic_load_n(static_cast<const T*>(at), __ATOMIC_SEQ_CST); };
  if (!is_in_kernel()) return now();
  const Call call(pc);
  call.before_access();
  const T seen = now();
  call.note_read({at, pc, seen});
  return seen;
}

void before_store(const void* at, std::size_t size, const void* pc) {
  if (!is_in_kernel()) return;
  const Call call(pc);
  call.before_access();
  call.note_write(at, size);
}

// An atomic read-modify-write, which returns the old value. If it leaves the value as it is, it counts only as a read.
template <class T, class Change>
T update(T* at, Access access, Change change) {
  const auto apply = [&] {
    T old = __atomic_load_n(at, __ATOMIC_SEQ_CST);
    while (change(old) != old &&
           !__atomic_compare_exchange_n(at, &old, change(old), true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      continue;
    return old;
  };
  if (!is_in_kernel()) return apply();
  const Call call(access.pc);
  call.before_access();
  const T seen = __atomic_load_n(at, __ATOMIC_RELAXED);
  access.seen = seen;
  access.changes_it = change(seen) != seen;
  call.note_read(access);
  if (access.changes_it) {
    call.note_write(at, sizeof(T));
    if (change(seen) == static_cast<T>(seen + 1)) call.scheduler.tickets().note_taken(call.thread, access);
    if (access.tries_to_take) call.scheduler.writers().note_taking(access, *call.thread.block);
  }
  return apply();
}

template <class T>
bool compare_exchange(T* at, T* expected, T value, const void* pc) {
  const T wanted = *expected;
  *expected = update(at, {at, pc, 0, true, true, value, wanted}, [&](T old) { return old == wanted ? value : old; });
  return *expected == wanted;
}

}  // namespace

#define UPDATE_HOOK(bits, name, result, takes)                                                               \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value, int) {               \
    return update(at, {at, CALLER, 0, takes, false, value},                                                  \
                  [&]([[maybe_unused]] uint##bits##_t old) { return static_cast<uint##bits##_t>(result); }); \
  }

#define EXCHANGE_HOOK(bits, name)                                                                                   \
  bool __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t value, int, int) { \
    return compare_exchange(at, expected, value, CALLER);                                                           \
  }

#define HOOKS(bytes, bits)                                                                                   \
  void __tsan_read##bytes(void*) { read(CALLER); }                                                           \
  void __tsan_write##bytes(void* at) { write(at, bytes, CALLER); }                                           \
  void __tsan_volatile_read##bytes(void* at) { load<uint##bits##_t>(at, CALLER); }                           \
  void __tsan_volatile_write##bytes(void* at) { before_store(at, bytes, CALLER); }                           \
  void __sanitizer_cov_trace_cmp##bytes(uint##bits##_t a, uint##bits##_t b) { compare(a, b, CALLER); }       \
  void __sanitizer_cov_trace_const_cmp##bytes(uint##bits##_t a, uint##bits##_t b) { compare(a, b, CALLER); } \
  uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t* at, int) {                                 \
    return load<uint##bits##_t>(at, CALLER);                                                                 \
  }                                                                                                          \
  void __tsan_atomic##bits##_store(uint##bits##_t* at, uint##bits##_t value, int) {                          \
    before_store(at, bytes, CALLER);                                                                         \
    __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                                           \
  }                                                                                                          \
  UPDATE_HOOK(bits, exchange, value, true)                                                                   \
  UPDATE_HOOK(bits, fetch_add, old + value, false)                                                           \
  UPDATE_HOOK(bits, fetch_sub, old - value, false)                                                           \
  UPDATE_HOOK(bits, fetch_and, (old & value), false)                                                         \
  UPDATE_HOOK(bits, fetch_or, old | value, false)                                                            \
  UPDATE_HOOK(bits, fetch_xor, old ^ value, false)                                                           \
  UPDATE_HOOK(bits, fetch_nand, ~(old & value), false)                                                       \
  EXCHANGE_HOOK(bits, compare_exchange_strong)                                                               \
  EXCHANGE_HOOK(bits, compare_exchange_weak)

// NOLINTBEGIN(readability-non-const-parameter): the builtins write through these pointers
extern "C" {

void __sanitizer_cov_trace_pc() { step(CALLER); }
// Called when the step that was taken in line was the last.
void warpdog_end_turn() {
  steps_left = 1;
  preempt(CALLER);
}
void __sanitizer_cov_trace_cmpf(float a, float b) { compare_floats(a, b, CALLER); }
void __sanitizer_cov_trace_cmpd(double a, double b) { compare_floats(a, b, CALLER); }
void __sanitizer_cov_trace_switch(uint64_t, void*) {}

void __tsan_init() {}
void __tsan_vptr_update(void**, void*) {}
void __tsan_read_range(void*, std::size_t) { read(CALLER); }
void __tsan_write_range(void* at, std::size_t size) { write_range(at, size, CALLER); }
void __tsan_read16(void*) { read(CALLER); }
void __tsan_write16(void* at) { write(at, 16, CALLER); }
void __tsan_volatile_read16(void* at) { load<uint64_t>(at, CALLER); }
void __tsan_volatile_write16(void* at) { before_store(at, 16, CALLER); }
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}

HOOKS(1, 8)
HOOKS(2, 16)
HOOKS(4, 32)
HOOKS(8, 64)
}
// NOLINTEND(readability-non-const-parameter)
