// What the kernels of a run that passed did, as far as it could hang with other timing or on a smaller GPU.
#pragma once

#include "instrumentation/model/site.hpp"

namespace warpdog {

struct Lock {
  std::uint64_t id = 0;  // zero for none
  std::string name;
};

// A block took `inner` while it held `outer`, and had taken that inside `gate`.
struct Nesting {
  std::size_t launch = 0;  // among those of its view
  Lock gate, outer, inner;
  Site outer_site, site;
  Index block = 0;
};

// So many blocks met at a grid barrier.
struct BarrierUse {
  std::size_t launch = 0;
  Index members = 0;
  Site site;
};

struct SyncUsage {
  std::vector<Nesting> nestings;
  std::vector<BarrierUse> barriers;
};

}  // namespace warpdog
