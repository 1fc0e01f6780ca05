// What an instruction does to the things that threads wait for.
#pragma once

#include "instrumentation/sass/listing.hpp"

namespace warpdog::sass {

struct Effect {
  std::optional<Channel> channel;        // none for a generic address, which may be shared or global
  std::optional<Signal::Effect> signal;  // none if it only looks
  Operand address;
  std::vector<Operand> values;  // that it writes, one for each 32 bits
  Index size = 1;
  bool reaches_cluster = false;
  bool is_ordered = true;  // otherwise it is a plain store, and most likely of data
};

std::optional<Effect> effect_of(const Instruction& instruction);

}  // namespace warpdog::sass
