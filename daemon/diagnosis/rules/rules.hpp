// The wait rules: from what threads are doing, and what a primitive holds, to whom they wait for.
#pragma once

#include "daemon/diagnosis/rules/signallers.hpp"

namespace warpdog::rules {

// `waits` are all those of one view, whose launches start at `first_of_view` in the graph.
void add_board_waits(const std::vector<BoardWait>& waits, std::size_t first_of_view, WaitGraph& graph);

struct SampledLaunch {
  const WaitGraph& graph;
  const Signallers& signallers;
  const Launch& launch;
  const Sample& sample;
  std::size_t index = 0;          // in the graph
  std::size_t first_of_view = 0;  // where the launches of its view start there

  [[nodiscard]] const Site& site_of(const ThreadState& state) const { return sample.locations[state.location].site; }
  // Null if nothing is known of it.
  [[nodiscard]] const PolledWord* word_of(const ThreadState& state) const {
    return state.word ? &sample.words[*state.word] : nullptr;
  }
  // Who holds the word that these threads poll, if it is known to be a lock.
  [[nodiscard]] std::optional<Party> holder_of(const ThreadState& state) const;
  // A wait at the place of these threads, with nobody in it yet.
  [[nodiscard]] Wait wait_at(const ThreadState& state, WaitKind kind, std::optional<Address> address) const;
};

// Barriers, mbarriers, shared memory, registers and plain loops: all that is settled within a block or its cluster.
std::vector<Wait> waits_within_blocks(const SampledLaunch& sampled);

// Polls of global memory. Unless a lock's holder is known, the polls' own values must tell who is awaited.
std::vector<Wait> waits_between_blocks(const SampledLaunch& sampled);

// All threads as running, at the line where most of their warps are.
Wait one_loop(const SampledLaunch& sampled);

Party party_of(const Actor& actor, std::size_t first_of_view, Party::Role role = Party::Role::owes);

// The state of the first that has an address, with the value that most have seen there. A register may be caught before
// its first load.
ThreadState typical_of(const std::vector<const Lanes*>& pollers);

Ranges live_threads(const BlockSample& block);
// The threads of one block that are doing something else.
Ranges threads_apart_from(const BlockSample& block, ThreadActivity activity);

}  // namespace warpdog::rules
