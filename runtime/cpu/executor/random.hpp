#pragma once

#include <warpdog/layout/word.hpp>

namespace warpdog::cpu {

using layout::word;

// Not <random>, whose distributions differ between C++ libraries: a schedule must replay with any of them.
class Random {
 public:
  explicit Random(word seed) : key_(layout::mix(1, seed)) {}

  word next() { return layout::mix(layout::mix(key_, ++count_), key_); }
  word below(word bound) { return next() % bound; }

 private:
  word key_, count_ = 0;
};

}  // namespace warpdog::cpu
