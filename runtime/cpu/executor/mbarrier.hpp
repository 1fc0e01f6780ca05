// What an mbarrier holds. PTX leaves its 64 bits opaque, so this layout is the executor's own.
#pragma once

#include <warpdog/cpu/asynchronous.hpp>

#include "random.hpp"

namespace warpdog::cpu {

struct Mbarrier {
  using Expected = layout::field<0, 20>;
  using Pending = layout::field<20, 21>;
  using Bytes = layout::field<41, 22>;
  using Parity = layout::field<63, 1>;
  static constexpr int byte_bias = 1 << 21;

  int expected = 0, pending = 0;  // arrivals: in each phase, and still to come in this one
  int bytes = 0;                  // still to come; below zero if a copy has landed before it was announced
  unsigned parity = 0;            // of the phase that is under way

  static Mbarrier from(word bits) {
    return {static_cast<int>(Expected::get(bits)), static_cast<int>(Pending::get(bits)),
            static_cast<int>(Bytes::get(bits)) - byte_bias, static_cast<unsigned>(Parity::get(bits))};
  }

  [[nodiscard]] word bits() const {
    return Expected::put(static_cast<word>(expected)) | Pending::put(static_cast<word>(pending)) |
           Bytes::put(static_cast<word>(bytes) + byte_bias) | Parity::put(parity);
  }

  [[nodiscard]] Mbarrier after(const mbarrier_change& change) const {
    const Mbarrier next{expected - change.drops, pending - change.arrivals, bytes + change.bytes, parity};
    return next.pending == 0 && next.bytes == 0 ? Mbarrier{next.expected, next.expected, 0, parity ^ 1} : next;
  }
};

}  // namespace warpdog::cpu
