// Which waits cannot end. It starts by taking all of them to be stuck, and lets go of each that somebody who is not
// stuck could end, until nothing changes.
#pragma once

#include <set>

#include "instrumentation/snapshot.hpp"

namespace warpdog {

using WaitSet = std::set<std::size_t>;

class Stuck {
 public:
  // Only what is proven.
  explicit Stuck(const Snapshot& snapshot);
  // Also waits whose signallers have been silent for this long.
  [[nodiscard]] Stuck giving_up_after(Duration timeout) const;

  // How the blocks of a party stand.
  struct Standing {
    Ranges exited;       // or the one thread that matters has
    Ranges not_started;  // and cannot
    Ranges held;         // by the waits in `holders`
    Ranges silent;       // running, and in no wait
    Ranges unknown;      // in a job that is silent
    Ranges free;         // may yet act, for all that is known
    WaitSet holders;
  };

  [[nodiscard]] Standing standing(const Party& party) const;
  [[nodiscard]] const WaitSet& waits() const { return waits_; }

 private:
  struct Place {
    std::size_t wait;
    Waiter waiter;
  };
  using Places = std::vector<Place>;

  void settle(const WaitSet& certain);
  [[nodiscard]] bool can_end(const Wait& wait) const;
  void place_block(const Party& party, Index block, const Resident* resident, Standing& standing) const;
  [[nodiscard]] bool is_frozen(std::size_t kernel, Index block) const;
  [[nodiscard]] bool is_full_for(const Kernel& kernel) const;
  [[nodiscard]] bool job_is_silent() const { return timeout_ && snapshot_.job_silent >= *timeout_; }

  const Snapshot& snapshot_;
  std::optional<Duration> timeout_;
  std::vector<std::map<Index, Places>> places_;  // by kernel and block
  WaitSet waits_;
  std::vector<bool> no_room_;
};

}  // namespace warpdog
