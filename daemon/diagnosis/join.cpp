#include "daemon/diagnosis/join.hpp"

namespace warpdog {
namespace {

// A name that was cut short stays mangled.
bool is_named(const Launch& launch) { return !launch.name.empty() && !launch.name.starts_with("_Z"); }

bool numbers_agree(LaunchNumber a, LaunchNumber b) {
  if (a.scheme == b.scheme) return a.value == b.value;
  return (a.value ^ b.value) % (std::uint64_t{1} << LaunchNumber::low_bits) == 0;
}

// Lately, and not just as the launch began.
bool shows_progress(const RunTime& time) {
  constexpr int recent_share = 4;
  return time.without_progress < std::min<Duration>(time.total / recent_share, std::chrono::seconds(1));
}

}  // namespace

bool may_be_same_launch(const WaitGraph& graph, std::size_t one, std::size_t other) {
  const Launch &a = graph.launches[one], &b = graph.launches[other];
  if (graph.view_indices[one] == graph.view_indices[other] ||
      graph.view_of(one).id.process != graph.view_of(other).id.process || a.relation != Launch::Relation::current ||
      b.relation != Launch::Relation::current)
    return false;
  const bool has_both_shapes = a.grid != Extent{} && b.grid != Extent{};
  const bool shapes_agree = !has_both_shapes || (a.grid == b.grid && a.block == b.block);
  const auto is_logged = [](const Launch& launch) { return launch.number.scheme == LaunchNumber::Scheme::launch_log; };
  if (!is_logged(a) && !is_logged(b)) return shapes_agree && numbers_agree(a.number, b.number);
  // The log has a CUDA graph as one launch with no shape, which stands for each of its kernels.
  if (!has_both_shapes) return true;
  return is_named(a) && is_named(b) ? short_name(a.name) == short_name(b.name) : shapes_agree;
}

const std::string& name_of_launch(const WaitGraph& graph, std::size_t launch) {
  const std::string& own = graph.launches[launch].name;
  // A sample tells launches apart by their ids, and the log only by their shapes.
  for (const auto scheme : {LaunchNumber::Scheme::grid_id, LaunchNumber::Scheme::launch_log}) {
    const std::string* found = nullptr;
    for (std::size_t index = 0; own.empty() && index < graph.launches.size(); ++index) {
      const Launch& other = graph.launches[index];
      if (other.number.scheme != scheme || !may_be_same_launch(graph, launch, index)) continue;
      if (other.grid == Extent{} || (found != nullptr && *found != other.name)) return own;
      found = &other.name;
    }
    if (found != nullptr) return *found;
  }
  return own;
}

bool is_progressing(const WaitGraph& graph, std::size_t launch) {
  for (std::size_t other = 0; other < graph.launches.size() && graph.launches[launch].uses_primitives; ++other)
    if (const auto& time = graph.launches[other].run_time;
        time && shows_progress(*time) && (other == launch || may_be_same_launch(graph, launch, other)))
      return true;
  return false;
}

}  // namespace warpdog
