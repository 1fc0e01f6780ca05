#pragma once

#include <warpdog/detail/primitive.hpp>

namespace warpdog {

// Spins until `ready()` holds, as a watched wait. It adds no memory order: `ready` must bring its own. `name` is a
// string literal. With scope::block one thread polls for all. False only in a kernel that recovers.
//
// `signallers` promises that only these blocks of this grid can make `ready` true, which allows a proof. Without it,
// anyone may, the host too, and a stall is inferred after the stall timeout.
template <class Ready>
__device__ __forceinline__ bool wait_until(block& self, const char* name, Ready&& ready, blocks signallers = {},
                                           scope who = scope::thread, site where = site::here()) {
  detail::primitive core(self, who);
  bool passed = true;
  if (core.enter(where)) {
    detail::need what = core.needing(layout::kind::predicate, where);
    what.name = name;
    what.first = signallers.first;
    what.count = signallers.count;
    what.stride = signallers.stride;
    core.take_refusal();
    passed = core.wait(what, [&] {
      const bool holds = ready();
      what.object = core.take_refusal();
      return holds;
    });
    self.progress();
  }
  return core.leave(passed, where);
}

}  // namespace warpdog
