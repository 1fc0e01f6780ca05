// What the diagnosis finds, as indices into its wait-for graph and enums. daemon/report/wording puts it into words.
#pragma once

#include "daemon/diagnosis/wait_graph.hpp"
#include "instrumentation/model/names.hpp"

namespace warpdog {

enum class Kind {
  never_scheduled,
  exited_early,
  cycle,
  divergent_barrier,
  miscounted,
  unsignalled,
  starved,
  runaway,
  lock_order,
  too_large,
  missing_rank,
  collective_mismatch,
};

constexpr bool is_of_ranks(Kind kind) { return kind == Kind::missing_rank || kind == Kind::collective_mismatch; }

// As users name them in suppressions, and as reports store them.
constexpr auto kind_names = std::to_array<Named<Kind>>({{Kind::never_scheduled, "never-scheduled"},
                                                        {Kind::exited_early, "exited-early"},
                                                        {Kind::cycle, "cycle"},
                                                        {Kind::divergent_barrier, "divergent-barrier"},
                                                        {Kind::miscounted, "miscounted"},
                                                        {Kind::unsignalled, "unsignalled"},
                                                        {Kind::starved, "starved"},
                                                        {Kind::runaway, "runaway"},
                                                        {Kind::lock_order, "lock-order"},
                                                        {Kind::too_large, "too-large"},
                                                        {Kind::missing_rank, "missing-rank"},
                                                        {Kind::collective_mismatch, "collective-mismatch"}});

inline std::string_view name_of(Kind kind) { return name_in(kind_names, kind); }

enum class Certainty { proven, inferred };

enum class BlockState { not_started, exited, waiting, diverged, running, unknown };

struct Blame {
  std::size_t launch = 0;
  Ranges blocks;
  BlockState state = BlockState::unknown;
  Ranges threads;  // empty if it is the block as a whole
};

// A root of the graph of stuck waits.
struct Cause {
  Kind kind = Kind::unsignalled;
  std::vector<std::size_t> waits;  // where it shows; the first is the root. In a cycle, each waits for the next.
  std::vector<Blame> culprits, candidates;
  std::vector<Blame> links;  // of a cycle: who is in each wait, and is wanted by the one before
  WaitSet victims;
  std::vector<std::size_t> blocked_host_threads;

  [[nodiscard]] WaitSet all_waits() const {
    WaitSet all = victims;
    all.insert(waits.begin(), waits.end());
    return all;
  }
};

struct Stall {
  Cause cause;
  std::vector<std::pair<Site, DueSignal>> signals;  // with the line of the root wait that each would end
  // Of one that is inferred: nobody who could end it has shown progress for at least this long. It is zero if threads
  // have only been seen to run.
  Duration silent_for{};
  bool is_queued = false;                 // the grid would fit, if kernels that are not watched made room
  bool is_progressing = false;            // it is a loop whose kernel keeps showing progress on a board
  std::optional<std::size_t> runaway_at;  // the sampled wait in which a board's runaway has been found
};

// A launch that is running, of which its view knows only for how long.
struct LongRun {
  RunTime time;
  std::vector<std::size_t> blocked_host_threads;
};

// Each takes the lock that the next one holds.
struct LockRing {
  std::vector<Nesting> nestings;
};

struct OversizedGrid {
  Index members = 0;
  Device smallest;                  // the GPU that it would not fit
  Occupancy occupancy;              // there
  bool is_multiple_of_sms = false;  // of the GPU that it ran on
};

struct Finding {
  Kind kind = Kind::unsignalled;
  Certainty certainty = Certainty::inferred;
  std::size_t launch = 0;
  Site site;  // of the root wait
  std::variant<Stall, LongRun, LockRing, OversizedGrid> details;
  // Findings about the same launch from evidence that knows more: a board than a sample, and that than a clock.
  std::vector<std::size_t> explained_by;
};

struct Diagnosis {
  WaitGraph graph;
  std::vector<Finding> findings;

  [[nodiscard]] const DeviceView& view_of(const Finding& finding) const { return graph.view_of(finding.launch); }
};

}  // namespace warpdog
