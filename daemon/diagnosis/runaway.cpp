#include "daemon/diagnosis/runaway.hpp"

#include "daemon/diagnosis/join.hpp"

namespace warpdog {
namespace {

// The threads of a block that are at a barrier only follow those that loop or poll.
int weight_of(const Wait& wait) {
  switch (wait.target.kind) {
    case WaitKind::loop: return 3;
    case WaitKind::global_word:
    case WaitKind::spin_lock:
    case WaitKind::shared_word: return 2;
    default: return 1;
  }
}

}  // namespace

std::optional<std::size_t> locate_runaway(const WaitGraph& graph, const Cause& cause) {
  const std::vector<Blame>& suspects = cause.culprits.empty() ? cause.candidates : cause.culprits;
  if (cause.kind != Kind::runaway || suspects.empty()) return std::nullopt;
  const Blame& runaway = suspects.front();
  std::optional<std::size_t> best;
  std::set<std::size_t> fitting;
  for (std::size_t index = 0; index < graph.waits.size(); ++index) {
    const Wait& wait = graph.waits[index];
    if (!graph.launches[wait.launch].sample || !may_be_same_launch(graph, runaway.launch, wait.launch) ||
        !boost::icl::intersects(runaway.blocks, blocks_of(wait.waiters)))
      continue;
    fitting.insert(wait.launch);
    if (!best || weight_of(wait) > weight_of(graph.waits[*best])) best = index;
  }
  return fitting.size() == 1 ? best : std::nullopt;
}

}  // namespace warpdog
