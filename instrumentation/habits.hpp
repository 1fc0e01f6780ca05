// What the kernels of a run that passed did, as far as it could hang with other timing or on a smaller GPU.
#pragma once

#include "instrumentation/snapshot.hpp"

namespace warpdog {

struct Lock {
  std::uint64_t id = 0;  // zero for none
  std::string name;
};

// A block took `inner` while it held `outer`, and had taken that inside `gate`.
struct Nesting {
  Lock gate, outer, inner;
  Site outer_site, site;
  Index block = 0;
  std::string kernel;
};

// So many blocks met at a barrier.
struct Gathering {
  Kernel kernel;
  Index members = 0;
  Site site;
};

struct Habits {
  Device device;
  std::vector<Nesting> nestings;
  std::vector<Gathering> gatherings;
  std::vector<std::string> notes;
};

}  // namespace warpdog
