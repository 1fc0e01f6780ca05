#include "daemon/diagnosis/unmarked.hpp"

#include "daemon/diagnosis/join.hpp"

namespace warpdog {
namespace {

// Nothing unless just one sampled launch fits.
Ranges exited_in_sample(const WaitGraph& graph, std::size_t launch) {
  std::vector<std::size_t> fitting;
  for (std::size_t index = 0; index < graph.launches.size(); ++index)
    if (graph.launches[index].sample && may_be_same_launch(graph, launch, index)) fitting.push_back(index);
  if (fitting.size() != 1 || graph.launches[fitting.front()].running.empty()) return {};
  const Launch& sampled = graph.launches[fitting.front()];
  // On a GPU, what has become of the blocks after the last resident one is only a guess from the room that is left.
  return samples_a_gpu(graph.view_of(fitting.front()).evidence)
             ? sampled.exited & span(0, sampled.running.rbegin()->first)
             : sampled.exited;
}

}  // namespace

bool accuses_unmarked(const Cause& cause) {
  const auto is_unmarked = [](const Blame& blame) {
    return blame.state == BlockState::not_started || blame.state == BlockState::unknown;
  };
  return std::ranges::any_of(cause.culprits, is_unmarked) || std::ranges::any_of(cause.candidates, is_unmarked);
}

Cause with_unmarked_exits(const WaitGraph& graph, Cause cause) {
  const Wait& root = graph.waits[cause.waits.front()];
  const DeviceView& view = graph.view_of(root.launch);
  // Blocks past the end of a watch are unknown for another reason, which the report gives.
  if (view.evidence != Evidence::board || view.has(Gap::Kind::blocks_unrecorded) || !root.closed ||
      !accuses_unmarked(cause))
    return cause;
  Ranges due;
  for (const Party& party : root.parties)
    if (party.launch == root.launch && party.role == Party::Role::owes) due += party.blocks;
  const Ranges exited = due & exited_in_sample(graph, root.launch);
  if (exited.empty()) return cause;
  cause.kind = Kind::exited_early;
  cause.culprits = {{root.launch, exited, BlockState::exited}};
  cause.candidates.clear();
  return cause;
}

}  // namespace warpdog
