// Stands in for <cuda_fp16.h> and <cuda_bf16.h>. Each operation is done on doubles, and rounded to the nearest even.
#pragma once

#include <warpdog/cpu/runtime.hpp>

namespace warpdog::cpu {

// A floating-point number of 16 bits, so many of which are its fraction.
template <int FractionBits>
class float16 {
 public:
  float16() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  float16(T value) : bits_(encode(static_cast<double>(value))) {}

  operator float() const {
    const int exponent = (bits_ & infinity) >> FractionBits, fraction = bits_ % one_exponent;
    const double size = (bits_ & infinity) == infinity ? (fraction == 0 ? HUGE_VAL : NAN)
                                                       : ldexp(fraction + (exponent != 0 ? one_exponent : 0),
                                                               std::max(exponent, 1) - bias - FractionBits);
    return static_cast<float>((bits_ & sign) != 0 ? -size : size);
  }

  friend float16 operator+(float16 a, float16 b) { return a.wide() + b.wide(); }
  friend float16 operator-(float16 a, float16 b) { return a.wide() - b.wide(); }
  friend float16 operator*(float16 a, float16 b) { return a.wide() * b.wide(); }
  friend float16 operator/(float16 a, float16 b) { return a.wide() / b.wide(); }
  friend float16 operator-(float16 a) { return -a.wide(); }
  friend float16& operator+=(float16& a, float16 b) { return a = a + b; }
  friend float16& operator-=(float16& a, float16 b) { return a = a - b; }
  friend float16& operator*=(float16& a, float16 b) { return a = a * b; }
  friend float16& operator/=(float16& a, float16 b) { return a = a / b; }

  [[nodiscard]] double wide() const { return static_cast<float>(*this); }

 private:
  static constexpr int sign = 1 << 15, one_exponent = 1 << FractionBits, infinity = sign - one_exponent;
  static constexpr int bias = infinity / one_exponent / 2, quiet_nan = sign - 1;

  // A fraction that rounds up to two carries into the exponent, and the largest exponent into infinity.
  static unsigned short encode(double value) {
    if (isnan(value)) return quiet_nan;
    const int exponent = std::clamp(ilogb(value), 1 - bias, bias + 1);
    const double size = (exponent + bias - 1) * one_exponent + nearbyint(ldexp(fabs(value), FractionBits - exponent));
    return static_cast<unsigned short>(static_cast<int>(fmin(size, infinity)) | (signbit(value) ? sign : 0));
  }

  unsigned short bits_;
};

template <class T>
struct alignas(4) pair16 {
  friend pair16 operator+(pair16 a, pair16 b) { return {a.x + b.x, a.y + b.y}; }
  friend pair16 operator-(pair16 a, pair16 b) { return {a.x - b.x, a.y - b.y}; }
  friend pair16 operator*(pair16 a, pair16 b) { return {a.x * b.x, a.y * b.y}; }
  friend pair16 operator/(pair16 a, pair16 b) { return {a.x / b.x, a.y / b.y}; }
  friend pair16 operator-(pair16 a) { return {-a.x, -a.y}; }
  friend pair16& operator+=(pair16& a, pair16 b) { return a = a + b; }
  friend pair16& operator-=(pair16& a, pair16 b) { return a = a - b; }
  friend pair16& operator*=(pair16& a, pair16 b) { return a = a * b; }

  T x, y;
};

}  // namespace warpdog::cpu

using __half = warpdog::cpu::float16<10>;
using __half2 = warpdog::cpu::pair16<__half>;
using __nv_bfloat16 = warpdog::cpu::float16<7>;
using __nv_bfloat162 = warpdog::cpu::pair16<__nv_bfloat16>;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define WARPDOG_HALF_PRECISION(name, T, T2)                                                         \
  inline T __float2##name(float x) { return x; }                                                    \
  inline T __float2##name##_rn(float x) { return x; }                                               \
  inline T __double2##name(double x) { return x; }                                                  \
  inline T __int2##name##_rn(int x) { return x; }                                                   \
  inline T __uint2##name##_rn(unsigned x) { return x; }                                             \
  inline float __##name##2float(T x) { return x; }                                                  \
  inline int __##name##2int_rn(T x) { return __float2int_rn(x); }                                   \
  inline int __##name##2int_rz(T x) { return __float2int_rz(x); }                                   \
  inline unsigned short __##name##_as_ushort(T x) { return __builtin_bit_cast(unsigned short, x); } \
  inline short __##name##_as_short(T x) { return __builtin_bit_cast(short, x); }                    \
  inline T __ushort_as_##name(unsigned short x) { return __builtin_bit_cast(T, x); }                \
  inline T __short_as_##name(short x) { return __builtin_bit_cast(T, x); }                          \
  inline T2 make_##name##2(T x, T y) { return {x, y}; }                                             \
  inline T2 __halves2##name##2(T x, T y) { return {x, y}; }                                         \
  inline T2 __##name##2##name##2(T x) { return {x, x}; }                                            \
  inline T2 __float2##name##2_rn(float x) { return {x, x}; }                                        \
  inline T2 __floats2##name##2_rn(float x, float y) { return {x, y}; }                              \
  inline T2 __float22##name##2_rn(float2 x) { return {x.x, x.y}; }                                  \
  inline float2 __##name##22float2(T2 x) { return {x.x, x.y}; }                                     \
  inline T __low2##name(T2 x) { return x.x; }                                                       \
  inline T __high2##name(T2 x) { return x.y; }                                                      \
  inline float __low2float(T2 x) { return x.x; }                                                    \
  inline float __high2float(T2 x) { return x.y; }                                                   \
  inline T __hadd(T a, T b) { return a + b; }                                                       \
  inline T __hsub(T a, T b) { return a - b; }                                                       \
  inline T __hmul(T a, T b) { return a * b; }                                                       \
  inline T __hdiv(T a, T b) { return a / b; }                                                       \
  inline T __hneg(T a) { return -a; }                                                               \
  inline T __habs(T a) { return fabs(a.wide()); }                                                   \
  inline T __hfma(T a, T b, T c) { return a.wide() * b.wide() + c.wide(); }                         \
  inline T __hmax(T a, T b) { return fmax(a.wide(), b.wide()); }                                    \
  inline T __hmin(T a, T b) { return fmin(a.wide(), b.wide()); }                                    \
  inline bool __heq(T a, T b) { return a.wide() == b.wide(); }                                      \
  inline bool __hne(T a, T b) { return islessgreater(a.wide(), b.wide()); }                         \
  inline bool __hlt(T a, T b) { return a.wide() < b.wide(); }                                       \
  inline bool __hle(T a, T b) { return a.wide() <= b.wide(); }                                      \
  inline bool __hgt(T a, T b) { return a.wide() > b.wide(); }                                       \
  inline bool __hge(T a, T b) { return a.wide() >= b.wide(); }                                      \
  inline bool __hisnan(T a) { return isnan(a.wide()); }                                             \
  inline T hsqrt(T a) { return sqrt(a.wide()); }                                                    \
  inline T hrsqrt(T a) { return 1 / sqrt(a.wide()); }                                               \
  inline T hrcp(T a) { return 1 / a.wide(); }                                                       \
  inline T hexp(T a) { return exp(a.wide()); }                                                      \
  inline T hlog(T a) { return log(a.wide()); }                                                      \
  inline T2 __hadd2(T2 a, T2 b) { return a + b; }                                                   \
  inline T2 __hsub2(T2 a, T2 b) { return a - b; }                                                   \
  inline T2 __hmul2(T2 a, T2 b) { return a * b; }                                                   \
  inline T2 __h2div(T2 a, T2 b) { return a / b; }                                                   \
  inline T2 __hneg2(T2 a) { return -a; }                                                            \
  inline T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }    \
  inline T2 __hmax2(T2 a, T2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }                    \
  inline T2 __hmin2(T2 a, T2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
// NOLINTEND(bugprone-macro-parentheses)

WARPDOG_HALF_PRECISION(half, __half, __half2)
WARPDOG_HALF_PRECISION(bfloat16, __nv_bfloat16, __nv_bfloat162)
#undef WARPDOG_HALF_PRECISION

using half = __half;
using half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
