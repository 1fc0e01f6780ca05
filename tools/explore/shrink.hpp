// Takes from a failing schedule all that the failure does not need, and says what is left.
#pragma once

#include "tools/explore/space.hpp"
#include "tools/explore/trials.hpp"

namespace warpdog {

struct Shrunk {
  Trial trial;
  std::vector<std::string> needs;
};

// `rarity` is the number of schedules that it took to find.
Shrunk shrink(Trials& trials, const Space& space, Trial failure, std::size_t rarity);

}  // namespace warpdog
