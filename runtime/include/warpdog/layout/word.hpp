// The unit of everything that a kernel shares with the watchdog: a 64-bit word, cut into fields.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define WARPDOG_ANYWHERE __host__ __device__
#else
#define WARPDOG_ANYWHERE
#endif

namespace warpdog::layout {

using word = unsigned long long;
static_assert(sizeof(word) == 8);

// The same on every CUDA device.
constexpr unsigned warp_size = 32, most_threads_per_block = 1024;

template <int Shift, int Bits>
struct field {
  static constexpr word max = (word{1} << Bits) - 1;
  static constexpr word one = word{1} << Shift;
  static constexpr word mask = max << Shift;

  WARPDOG_ANYWHERE static constexpr word put(word value) { return (value & max) << Shift; }
  WARPDOG_ANYWHERE static constexpr std::uint32_t get(word packed) {
    static_assert(Bits <= 32, "use `wide`");
    return static_cast<std::uint32_t>(wide(packed));
  }
  WARPDOG_ANYWHERE static constexpr word wide(word packed) { return (packed >> Shift) & max; }
};

// Who did something. Never zero.
namespace actor {
using thread = field<0, 11>;  // the thread's linear index plus one, or `whole_block`
using block = field<11, 31>;
using watch = field<42, 10>;   // index into the board's objects
using launch = field<52, 12>;  // low bits of the grid's id
constexpr std::uint32_t whole_block = thread::max;
}  // namespace actor

// A line of source. The file is the key of an entry in the board's strings.
namespace place {
using line = field<0, 24>;
using file = field<24, 40>;
}  // namespace place

// In a table of 8,192 slots, how far apart those of successive watches or launches start. It is a prime near a third of
// the size, so that the blocks of kernels that run together seldom share a slot.
constexpr std::uint32_t slot_stride = 2731;

// Adds a value to a hash. The factor is 2^64 divided by the golden ratio.
WARPDOG_ANYWHERE constexpr word mix(word hash, word value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  return hash ^ (hash >> 32);
}

}  // namespace warpdog::layout
