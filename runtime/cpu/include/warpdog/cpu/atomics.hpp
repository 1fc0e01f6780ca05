// CUDA's atomic functions. They are always inlined, so that the address of the access alone tells the caller's line.
#pragma once

#include <type_traits>

namespace warpdog::cpu {

// A parameter that takes no part in deducing T.
template <class T>
using operand = std::common_type_t<T>;

template <class T, class Change>
[[gnu::always_inline]] inline T atomically(T* at, Change change) {
  T old;
  __atomic_load(at, &old, __ATOMIC_RELAXED);
  for (T next = change(old); __builtin_memcmp(&next, &old, sizeof old) != 0 &&
                             !__atomic_compare_exchange(at, &old, &next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
    next = change(old);
  return old;
}

}  // namespace warpdog::cpu

template <class T>
[[gnu::always_inline]] inline T atomicAdd(T* at, warpdog::cpu::operand<T> value) {
  if constexpr (std::is_integral_v<T>)
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
  else
    return warpdog::cpu::atomically(at, [value](T old) { return old + value; });
}
template <class T>
[[gnu::always_inline]] inline T atomicSub(T* at, warpdog::cpu::operand<T> value) {
  return __atomic_fetch_sub(at, value, __ATOMIC_RELAXED);
}
template <class T>
[[gnu::always_inline]] inline T atomicExch(T* at, warpdog::cpu::operand<T> value) {
  T old;
  __atomic_exchange(at, &value, &old, __ATOMIC_RELAXED);
  return old;
}
template <class T>
[[gnu::always_inline]] inline T atomicMin(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return value < old ? value : old; });
}
template <class T>
[[gnu::always_inline]] inline T atomicMax(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return old < value ? value : old; });
}
template <class T>
[[gnu::always_inline]] inline T atomicAnd(T* at, warpdog::cpu::operand<T> value) {
  return __atomic_fetch_and(at, value, __ATOMIC_RELAXED);
}
template <class T>
[[gnu::always_inline]] inline T atomicOr(T* at, warpdog::cpu::operand<T> value) {
  return __atomic_fetch_or(at, value, __ATOMIC_RELAXED);
}
template <class T>
[[gnu::always_inline]] inline T atomicXor(T* at, warpdog::cpu::operand<T> value) {
  return __atomic_fetch_xor(at, value, __ATOMIC_RELAXED);
}
template <class T>
[[gnu::always_inline]] inline T atomicInc(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return old >= value ? 0 : old + 1; });
}
template <class T>
[[gnu::always_inline]] inline T atomicDec(T* at, warpdog::cpu::operand<T> value) {
  return warpdog::cpu::atomically(at, [value](T old) { return old == 0 || old > value ? value : old - 1; });
}
template <class T>
[[gnu::always_inline]] inline T atomicCAS(T* at, warpdog::cpu::operand<T> expected, warpdog::cpu::operand<T> value) {
  __atomic_compare_exchange(at, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

// Every access is seen by all, so the scopes are the same.
#define WARPDOG_SCOPES(name)                                                 \
  template <class... Arguments>                                              \
  [[gnu::always_inline]] inline auto name##_block(Arguments... arguments) {  \
    return name(arguments...);                                               \
  }                                                                          \
  template <class... Arguments>                                              \
  [[gnu::always_inline]] inline auto name##_system(Arguments... arguments) { \
    return name(arguments...);                                               \
  }
WARPDOG_SCOPES(atomicAdd)
WARPDOG_SCOPES(atomicSub)
WARPDOG_SCOPES(atomicExch)
WARPDOG_SCOPES(atomicMin)
WARPDOG_SCOPES(atomicMax)
WARPDOG_SCOPES(atomicAnd)
WARPDOG_SCOPES(atomicOr)
WARPDOG_SCOPES(atomicXor)
WARPDOG_SCOPES(atomicInc)
WARPDOG_SCOPES(atomicDec)
WARPDOG_SCOPES(atomicCAS)
#undef WARPDOG_SCOPES
