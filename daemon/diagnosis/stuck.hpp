// Which waits cannot end. It starts by taking all of them to be stuck, and lets go of each that somebody who is not
// stuck could end, until nothing changes.
#pragma once

#include "daemon/diagnosis/wait_graph.hpp"

namespace warpdog {

class Stuck {
 public:
  // Only what is proven.
  explicit Stuck(const WaitGraph& graph);
  // Also waits whose signallers have been silent for this long, and all that a sample shows if it is of a stall.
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
  [[nodiscard]] bool is_frozen(std::size_t launch, Index block) const;
  [[nodiscard]] bool is_full_for(std::size_t launch) const;
  [[nodiscard]] bool has_given_up_on_job(std::size_t launch) const;
  [[nodiscard]] bool has_given_up_on(std::size_t launch, const Resident* block) const;

  const WaitGraph& graph_;
  std::optional<Duration> timeout_;              // none while only proofs count
  std::vector<std::map<Index, Places>> places_;  // by launch and block
  WaitSet waits_;
  std::vector<bool> no_room_;
};

}  // namespace warpdog
