#include "daemon/diagnosis/wait_graph.hpp"

#include "daemon/diagnosis/absent_blocks.hpp"
#include "daemon/diagnosis/join.hpp"
#include "daemon/diagnosis/rules/rules.hpp"

namespace warpdog {
namespace {

// A warp that has moved was only passing the wait at which it has been caught, unless other lanes of it account for
// that.
std::shared_ptr<const Sample> with_movers_running(std::shared_ptr<const Sample> sample) {
  const auto has_mover = [](const BlockSample& block) {
    return std::ranges::any_of(block.groups, [](const Lanes& group) { return group.movement.has_moved; });
  };
  if (std::ranges::none_of(sample->blocks, has_mover)) return sample;
  const auto changed = std::make_shared<Sample>(*sample);
  for (BlockSample& block : changed->blocks) {
    std::set<Index> with_runners;
    for (const Lanes& group : block.groups)
      if (group.state.activity == ThreadActivity::computing) with_runners.insert(group.who.warp);
    for (Lanes& group : block.groups)
      if (group.movement.has_moved && !with_runners.contains(group.who.warp))
        group.state = {ThreadActivity::computing, group.loop_location};
  }
  return changed;
}

void add_sampled_waits(WaitGraph& graph, std::size_t view, std::size_t first_of_view) {
  std::vector<std::size_t> launches;
  for (std::size_t index = first_of_view; index < graph.launches.size(); ++index)
    if (const auto& sample = graph.launches[index].sample;
        graph.view_indices[index] == view && sample && sample->has_activities && !sample->blocks.empty())
      launches.push_back(index);
  const rules::Signallers signallers(graph, view);
  for (const std::size_t index : launches) {
    std::shared_ptr<const Sample>& sample = graph.launches[index].sample;
    sample = rules::with_signallers_apart(signallers, index, with_movers_running(sample));
  }
  for (const std::size_t index : launches) {
    const Launch& launch = graph.launches[index];
    const rules::SampledLaunch sampled{graph, signallers, launch, *launch.sample, index, first_of_view};
    if (is_progressing(graph, index)) {
      graph.waits.push_back(rules::one_loop(sampled));
      continue;
    }
    std::ranges::move(rules::waits_between_blocks(sampled), std::back_inserter(graph.waits));
    std::ranges::move(rules::waits_within_blocks(sampled), std::back_inserter(graph.waits));
  }
}

}  // namespace

WaitGraph graph_of(Snapshot snapshot) {
  WaitGraph graph{.views = std::move(snapshot.views), .host_threads = std::move(snapshot.host_threads)};
  std::vector<std::size_t> first_launches;
  std::vector<bool> has_crashed;
  for (std::size_t index = 0; index < graph.views.size(); ++index) {
    DeviceView& view = graph.views[index];
    has_crashed.push_back(
        view.crash || std::ranges::any_of(view.launches, [](const Launch& each) { return each.crash.has_value(); }));
    if (samples_a_gpu(view.evidence) && !has_crashed.back()) infer_absent_blocks(view);
    const std::size_t first = first_launches.emplace_back(graph.launches.size());
    for (Launch& launch : std::exchange(view.launches, {})) graph.add(std::move(launch), index);
    rules::add_board_waits(std::exchange(view.waits, {}), first, graph);
    if (!view.usage) continue;
    for (Nesting& nesting : view.usage->nestings) nesting.launch += first;
    for (BarrierUse& use : view.usage->barriers) use.launch += first;
  }
  // A crash stops every kernel of the device wherever it was.
  for (std::size_t view = 0; view < graph.views.size(); ++view)
    if (!has_crashed[view]) add_sampled_waits(graph, view, first_launches[view]);
  return graph;
}

}  // namespace warpdog
