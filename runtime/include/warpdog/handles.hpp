// What the host passes to a kernel: small values that point at an owner's device memory.
#pragma once

#include <cstddef>

#include <warpdog/layout/board.hpp>

namespace warpdog {

class grid_barrier;
class resident_grid;
class latch;
class mutex;
class counting_semaphore;
class turnstile;

// Records which blocks of a kernel have started, progress and have exited. It serves one kernel at a time.
struct watch {
  layout::word* ledger;
  layout::word* hub;
  layout::board* board;
  std::uint32_t index;
  std::uint32_t capacity;
  std::uint32_t kernel;
  std::uint32_t jitter;  // seeds random delays, unless it is zero
};

// A primitive, or the first of an array of them.
template <class Primitive>
struct ref {
  layout::word* words;
  std::uint32_t stride;
  std::uint32_t parameter;
  std::uint32_t count;   // from this one to the end of the array
  std::uint32_t closed;  // not zero if the owner has declared who signals it

  // Past the end it gives a ref with a count of zero. A view of that traps, since only a view knows its line.
  WARPDOG_ANYWHERE ref operator[](std::size_t i) const {
    return {words + i * stride, stride, parameter, i < count ? count - static_cast<std::uint32_t>(i) : 0, closed};
  }
};

}  // namespace warpdog
