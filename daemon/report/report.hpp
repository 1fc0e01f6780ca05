// What warpdog has found, as a plain value. docs/reports.md describes its JSON form.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "instrumentation/phrases.hpp"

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
};

constexpr std::array<std::string_view, 10> kind_names = {
    "never-scheduled", "exited-early", "cycle",   "divergent-barrier", "miscounted",
    "unsignalled",     "starved",      "runaway", "lock-order",        "too-large"};

inline std::string_view name_of(Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

inline std::optional<Kind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  return found == kind_names.end() ? std::nullopt : std::optional(static_cast<Kind>(found - kind_names.begin()));
}

// Some blocks of one launch.
struct Group {
  Ranges blocks;
  Extent grid;
  Ranges threads;        // of each of them; empty if it is the block as a whole
  std::string kernel;    // only if it is not the finding's launch
  bool logical = false;  // blocks of a for_each_block

  bool operator==(const Group&) const = default;
};

// "thread 3 of block 5 of other_kernel"
inline std::string group_text(const Group& group) {
  return (group.threads.empty() ? "" : indices_text("thread", group.threads) + " of ") +
         indices_text(group.logical ? "logical block" : "block", group.blocks, group.grid) +
         (group.kernel.empty() ? "" : " of " + short_name(group.kernel));
}

// Blocks in which the same warps wait.
struct Share {
  Ranges blocks, warps;

  bool operator==(const Share&) const = default;
};

struct Waiting {
  Group who;
  Ranges warps;
  std::string at;  // such as: grid barrier "distance", round 1 (264 of 400 arrived)
  Site site;
  std::vector<Share> shares;  // only if `warps` is not true of every block
  std::vector<Group> awaits;  // those who could end it

  bool operator==(const Waiting&) const = default;
};

struct Suspect {
  Group who;
  std::string state;  // not-started, exited, waiting, diverged, running or unknown

  bool operator==(const Suspect&) const = default;
};

// The action of a finding whose stall somebody else has ended before its timeout.
constexpr const char* interrupted = "interrupted";

struct Finding {
  Kind kind = Kind::unsignalled;
  bool proven = false;
  bool warning = false;
  std::string kernel;
  Extent grid, block;
  std::string summary, basis, advice;
  Site site;
  std::vector<Site> stack;  // the inlined calls around it, innermost first
  std::optional<Index> round;
  std::vector<Waiting> waiters;  // the root wait first, then its victims
  std::vector<Suspect> culprits, candidates;
  std::vector<Event> chain, history;
  Ranges running, exited, not_started;  // the blocks of the launch, as far as they are known

  std::string evidence;  // board, launch-log, dump or executor
  int process = 0;
  std::string action;  // aborted, killed, recovered, none or interrupted
  Index diagnosed_ms = 0;

  bool operator==(const Finding&) const = default;
};

inline std::string kernel_text(const Finding& finding) {
  return finding.kernel == "unknown" ? "a kernel" : short_name(finding.kernel);
}

// One of the processes of a job.
struct Peer {
  int process = 0;
  std::string name, rank;
  std::string state;  // such as: running all_reduce
  bool differs = false;

  bool operator==(const Peer&) const = default;
};

// "rank 3 (process 1234)"
inline std::string peer_text(const Peer& peer) {
  const std::string process = "process " + std::to_string(peer.process);
  return peer.rank.empty() ? process : "rank " + peer.rank + " (" + process + ")";
}

struct Excerpt {
  Site first;
  std::vector<std::string> lines;

  bool operator==(const Excerpt&) const = default;
};

struct Report {
  std::string id;
  std::string created;  // ISO 8601, in UTC
  std::string ran_on;   // gpu or cpu-executor
  std::string device;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::vector<std::string> needs;      // from a search: what it takes to fail
  std::string replay;                  // and the command that does
  std::map<Site, std::string> source;  // the text of the lines that it names
  std::vector<Excerpt> excerpts;       // and of those around them
  std::vector<Peer> processes;

  bool operator==(const Report&) const = default;
};

void merge(Report& all, Report more);

bool has_errors(const Report& report);

// The same for a repeat: it covers the kind, the kernel, and the name and line of the file.
std::string fingerprint(const Finding& finding);
std::string fingerprint(const std::vector<Finding>& findings);

}  // namespace warpdog
