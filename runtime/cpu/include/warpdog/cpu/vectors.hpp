// CUDA's vector types, such as float4, and the functions that make them.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define WARPDOG_VECTORS(name, T)                                        \
  struct name##1 {                                                      \
    T x;                                                                \
  };                                                                    \
  struct alignas(2 * sizeof(T)) name##2 {                               \
    T x, y;                                                             \
  };                                                                    \
  struct name##3 {                                                      \
    T x, y, z;                                                          \
  };                                                                    \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {          \
    T x, y, z, w;                                                       \
  };                                                                    \
  constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
// NOLINTEND(bugprone-macro-parentheses)

WARPDOG_VECTORS(char, signed char)
WARPDOG_VECTORS(uchar, unsigned char)
WARPDOG_VECTORS(short, short)
WARPDOG_VECTORS(ushort, unsigned short)
WARPDOG_VECTORS(int, int)
WARPDOG_VECTORS(uint, unsigned)
WARPDOG_VECTORS(long, long)
WARPDOG_VECTORS(ulong, unsigned long)
WARPDOG_VECTORS(longlong, long long)
WARPDOG_VECTORS(ulonglong, unsigned long long)
WARPDOG_VECTORS(float, float)
WARPDOG_VECTORS(double, double)

#undef WARPDOG_VECTORS
