// What the translator turns inline PTX into. Every register holds 64 bits, which each instruction reads as its type.
#pragma once

#include <warpdog/cpu/asynchronous.hpp>
#include <warpdog/cpu/atomics.hpp>
#include <warpdog/cpu/intrinsics.hpp>

namespace warpdog::detail {

// Special registers, which the primitives read too.
unsigned long long grid_id();
unsigned sm_id();
unsigned dynamic_shared_bytes();

}  // namespace warpdog::detail

namespace warpdog::cpu::ptx {

using reg = unsigned long long;

template <class T>
using same_size =
    std::conditional_t<sizeof(T) == 2, std::uint16_t, std::conditional_t<sizeof(T) == 4, std::uint32_t, reg>>;

// A signed number is extended, as a load into a wider register does.
template <class T>
[[gnu::always_inline]] inline reg bits(T value) {
  if constexpr (std::is_pointer_v<T>)
    return reinterpret_cast<reg>(value);
  else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>)
    return static_cast<reg>(value);
  else
    return __builtin_bit_cast(same_size<T>, value);
}

template <class T>
[[gnu::always_inline]] inline T as(reg value) {
  if constexpr (std::is_pointer_v<T>)
    return reinterpret_cast<T>(value);
  else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>)
    return static_cast<T>(value);
  else
    return __builtin_bit_cast(T, static_cast<same_size<T>>(value));
}

template <class T>
[[gnu::always_inline]] inline void assign(T& operand, reg value) {
  operand = as<std::remove_cv_t<T>>(value);
}

// For the operands of PTX that cannot be run.
template <class T>
void use(T&& operand) {
  __asm__ __volatile__("" : : "r"(&operand) : "memory");
}

// The compiler keeps no value of memory in a register across it.
[[gnu::always_inline]] inline void fence() { __asm__ __volatile__("" ::: "memory"); }

template <class T>
[[gnu::always_inline]] inline T shift_left(T value, unsigned by) {
  return by < 8 * sizeof(T) ? static_cast<T>(static_cast<reg>(value) << by) : 0;
}

template <class T>
[[gnu::always_inline]] inline T shift_right(T value, unsigned by) {
  constexpr unsigned last = 8 * sizeof(T) - 1;
  return static_cast<T>(by <= last ? value >> by : value >> last >> 1);
}

enum class shuffle_mode { up, down, bfly, idx };

// `packed` has the mask of the lane's segment above the lane at which to clamp. The result has whether the source was
// in range above the value.
[[gnu::always_inline]] inline reg shuffle(shuffle_mode mode, unsigned value, unsigned offset, unsigned packed,
                                          unsigned mask) {
  const int own = static_cast<int>(lane()), by = static_cast<int>(offset % warpSize);
  const int segment = static_cast<int>(packed >> 8) % warpSize, first = own & segment;
  const int limit = first | (static_cast<int>(packed % warpSize) & ~segment);
  const int from = mode == shuffle_mode::up     ? own - by
                   : mode == shuffle_mode::down ? own + by
                   : mode == shuffle_mode::bfly ? own ^ by
                                                : first | (by & ~segment);
  const bool is_in_range = mode == shuffle_mode::up ? from >= limit : from <= limit;
  return reg{is_in_range} << 32 | cpu::shuffle(mask, value, static_cast<unsigned>(is_in_range ? from : own));
}

// The lowest lane, so that the same one is elected every time.
[[gnu::always_inline]] inline unsigned elect(unsigned mask) {
  return static_cast<unsigned>(__builtin_ctz(sync_warp(mask, 0).lanes));
}

inline unsigned sm_count() {
  int count = 0;
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
  return static_cast<unsigned>(count);
}

}  // namespace warpdog::cpu::ptx
