#include "daemon/diagnosis/due_signals.hpp"

#include "daemon/diagnosis/rules/signallers.hpp"

namespace warpdog {
namespace {

// Where other launches of the kernel wait at this line for a line of the same kernel, so does this one.
std::vector<DueSignal> signals_of_twins(const WaitGraph& graph, const Wait& root) {
  const std::string& kernel = graph.launches[root.launch].name;
  std::vector<DueSignal> signals;
  for (const Wait& twin : graph.waits)
    for (const DueSignal& signal : twin.signals)
      if (twin.where.site == root.where.site && signal.launch != twin.launch &&
          graph.launches[signal.launch].name == kernel)
        rules::add_signal(signals, {root.launch, signal.where, {}, signal.threads});
  return signals;
}

}  // namespace

std::vector<std::pair<Site, DueSignal>> due_signals(const WaitGraph& graph, const Cause& cause) {
  std::map<Site, std::vector<DueSignal>> by_wait;
  for (const std::size_t index : cause.waits)
    for (const DueSignal& signal : graph.waits[index].signals)
      rules::add_signal(by_wait[graph.waits[index].where.site], signal);
  if (const Wait& root = graph.waits[cause.waits.front()]; by_wait.empty() && root.knows_signallers)
    by_wait[root.where.site] = signals_of_twins(graph, root);
  std::vector<std::pair<Site, DueSignal>> all;
  for (const std::size_t index : cause.waits)
    if (const auto wait = by_wait.extract(graph.waits[index].where.site))
      for (const DueSignal& signal : wait.mapped()) all.emplace_back(wait.key(), signal);
  return all;
}

}  // namespace warpdog
