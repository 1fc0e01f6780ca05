#include "daemon/diagnosis/diagnose.hpp"

#include "daemon/diagnosis/causes.hpp"
#include "daemon/diagnosis/compare.hpp"
#include "daemon/diagnosis/due_signals.hpp"
#include "daemon/diagnosis/join.hpp"
#include "daemon/diagnosis/runaway.hpp"
#include "daemon/diagnosis/sync_usage.hpp"
#include "daemon/diagnosis/unmarked.hpp"
#include "instrumentation/model/collective_kernel.hpp"

namespace warpdog {
namespace {

// Threads that compute write nothing for long stretches, so a sample's silence counts only if some poll or repeat.
Duration silence_in_sample(const WaitGraph& graph, std::size_t view) {
  const bool somebody_polls = std::ranges::any_of(graph.waits, [&](const Wait& wait) {
    const WaitKind kind = wait.target.kind;
    return graph.view_indices[wait.launch] == view &&
           (kind == WaitKind::global_word || kind == WaitKind::grid_sync || kind == WaitKind::spin_lock ||
            kind == WaitKind::shared_word || kind == WaitKind::mbarrier);
  });
  const DeviceView& seen = graph.views[view];
  return somebody_polls || seen.motion != Motion::unknown || samples_a_gpu(seen.evidence) ? seen.silent
                                                                                          : Duration::zero();
}

bool samples_prove(const WaitGraph& graph, const Cause& cause) {
  const Wait& root = graph.waits[cause.waits.front()];
  const DeviceView& view = graph.view_of(root.launch);
  const bool is_frozen = view.motion == Motion::frozen && view.is_sealed;
  if (!samples_a_gpu(view.evidence)) return is_frozen;
  // Threads that have all met at one barrier are running, however often they are found there.
  const auto is_running = [&](const Wait& wait) {
    return wait.target.kind == WaitKind::loop && &graph.view_of(wait.launch) == &view;
  };
  const Sample& sample = *graph.launches[root.launch].sample;
  return (is_frozen && std::ranges::none_of(graph.waits, is_running)) ||
         (!is_running(root) &&
          std::ranges::any_of(root.waiters, [&](const Waiter& waiter) { return is_deadlocked(sample, waiter.block); }));
}

// The grid is only behind a kernel that is not watched, and that one may be merely slow.
bool is_queued(const Launch& launch, const Device& device) {
  return launch.occupancy && launch.grid.size() <= launch.occupancy->blocks_on(device);
}

// `silence` is what the cause was inferred from, if it was.
Finding finding_of(const WaitGraph& graph, const Cause& cause, std::optional<Duration> silence) {
  const Wait& root = graph.waits[cause.waits.front()];
  const DeviceView& view = graph.view_of(root.launch);
  Stall stall{cause, due_signals(graph, cause)};
  bool is_proven = !silence;
  if (view.evidence == Evidence::board) {
    stall.silent_for = silence.value_or(Duration::zero());
    stall.is_queued =
        silence && cause.kind == Kind::never_scheduled && is_queued(graph.launches[root.launch], view.device);
    stall.runaway_at = locate_runaway(graph, cause);
  } else {
    stall.silent_for = silence_in_sample(graph, graph.view_indices[root.launch]);
    stall.is_progressing = is_progressing(graph, root.launch);
    is_proven |= samples_prove(graph, cause);
  }
  return {cause.kind, is_proven ? Certainty::proven : Certainty::inferred, root.launch, root.where.site, stall};
}

// Being passed over once or twice is bad luck, and a resource that has gone still is a stall of another kind.
std::vector<Cause> find_starved(const WaitGraph& graph, const Stuck& stuck, Duration silence) {
  constexpr std::uint64_t again_and_again = 10;
  std::map<std::pair<std::size_t, Site>, Cause> by_line;
  for (std::size_t index = 0; index < graph.waits.size(); ++index)
    if (const Wait& wait = graph.waits[index]; wait.time && wait.time->waited >= silence &&
                                               wait.overtaken >= again_and_again && !stuck.waits().contains(index))
      by_line.try_emplace({wait.launch, wait.where.site}, Cause{Kind::starved}).first->second.waits.push_back(index);
  std::vector<Cause> causes;
  causes.reserve(by_line.size());
  for (const auto& [line, cause] : by_line) causes.push_back(cause);
  return causes;
}

std::vector<Finding> find_stalls(const WaitGraph& graph, const DiagnosisOptions& options) {
  std::vector<Finding> found;
  const Stuck proven(graph);
  for (const Cause& cause : find_causes(graph, proven)) found.push_back(finding_of(graph, cause, std::nullopt));

  WaitSet covered = proven.waits();
  for (const Duration silence : options.silences) {
    const auto is_old_enough = [&](const Wait& wait) { return !wait.time || wait.time->waited >= silence; };
    if (covered.size() == graph.waits.size() || std::ranges::none_of(graph.waits, is_old_enough)) continue;
    const Stuck inferred = proven.giving_up_after(silence);
    std::vector<Cause> causes = find_causes(graph, inferred);
    std::ranges::copy(find_starved(graph, inferred, silence), std::back_inserter(causes));
    std::erase_if(causes, [&](const Cause& cause) {
      return std::ranges::any_of(cause.waits, [&](std::size_t wait) { return covered.contains(wait); });
    });
    for (const Cause& cause : causes) {
      found.push_back(finding_of(graph, with_unmarked_exits(graph, cause), silence));
      covered.insert(cause.waits.begin(), cause.waits.end());
    }
    covered.insert(inferred.waits().begin(), inferred.waits().end());
  }
  return found;
}

void add_long_runs(const WaitGraph& graph, std::vector<Finding>& findings) {
  for (std::size_t launch = 0; launch < graph.launches.size(); ++launch) {
    const std::optional<RunTime>& time = graph.launches[launch].run_time;
    if (!time) continue;
    LongRun run{*time};
    for (std::size_t thread = 0; thread < graph.host_threads.size(); ++thread)
      if (graph.host_threads[thread].process == graph.view_of(launch).id.process)
        run.blocked_host_threads.push_back(thread);
    findings.push_back({Kind::runaway, Certainty::inferred, launch, {}, run});
  }
}

bool explains(const Diagnosis& diagnosis, const Finding& better, const Finding& finding) {
  const WaitGraph& graph = diagnosis.graph;
  const Stall* stall = std::get_if<Stall>(&better.details);
  const bool knows_more = std::holds_alternative<LongRun>(finding.details) ||
                          (graph.launches[finding.launch].sample && finding.certainty == Certainty::inferred &&
                           diagnosis.view_of(better).evidence == Evidence::board);
  return stall != nullptr && knows_more && std::ranges::any_of(stall->cause.all_waits(), [&](std::size_t wait) {
           return graph.waits[wait].launch == finding.launch ||
                  may_be_same_launch(graph, graph.waits[wait].launch, finding.launch);
         });
}

// On a GPU, a wait of warpdog's own looks like any other poll, but its board knows what may excuse it. A collective
// is timed as a whole.
void leave_silence_to_boards(const Diagnosis& diagnosis, Finding& finding) {
  Stall* stall = std::get_if<Stall>(&finding.details);
  if (stall != nullptr && samples_a_gpu(diagnosis.view_of(finding).evidence) &&
      (diagnosis.graph.launches[finding.launch].uses_primitives ||
       is_collective(diagnosis.graph.launches[finding.launch].name) || !finding.explained_by.empty()))
    stall->silent_for = {};
}

}  // namespace

Diagnosis diagnose(Snapshot snapshot, const DiagnosisOptions& options) {
  Diagnosis diagnosis{graph_of(std::move(snapshot))};
  const WaitGraph& graph = diagnosis.graph;
  std::vector<Finding>& findings = diagnosis.findings = find_stalls(graph, options);
  add_long_runs(graph, findings);
  for (Finding& finding : findings)
    for (std::size_t better = 0; better < findings.size(); ++better)
      if (explains(diagnosis, findings[better], finding)) finding.explained_by.push_back(better);
  for (Finding& finding : findings) leave_silence_to_boards(diagnosis, finding);
  for (const DeviceView& view : graph.views)
    if (view.usage)
      std::ranges::move(check_sync_usage(graph, *view.usage, options.smallest_gpu), std::back_inserter(findings));
  return diagnosis;
}

}  // namespace warpdog
