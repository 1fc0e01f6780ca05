#include "daemon/report/wording/advice.hpp"

#include <fmt/format.h>

#include "daemon/report/wording/phrases.hpp"
#include "daemon/report/wording/waits.hpp"

namespace warpdog::wording {
namespace {

using fmt::format;

std::string lines_text(const std::set<Site>& sites, const char* joint) {
  constexpr std::size_t most = 4;
  std::vector<std::string> texts;
  for (const Site& site : sites)
    if (texts.size() < most) texts.push_back(site_text(site));
  return format("{}", fmt::join(texts, joint));
}

std::string lines_of(const ReportedSignals& signals, const char* joint = " or ") {
  std::set<Site> sites;
  for (const ReportedSignal& signal : signals) sites.insert(signal.site);
  return lines_text(sites, joint);
}

// Where the holder of a lock has taken it.
std::optional<Site> acquisition_of(const Wait& wait) {
  if (wait.last_write && wait.last_write->took_a_lock) return wait.last_write->site;
  if (wait.target.kind != WaitKind::mutex || wait.history.empty() ||
      wait.history.back().kind != PrimitiveEvent::Kind::acquired)
    return std::nullopt;
  return wait.history.back().site;
}

}  // namespace

std::string where_to_signal(const Wait& wait, const ReportedSignals& signals) {
  if (const auto taken = acquisition_of(wait); taken && taken->line != 0)
    return format("; it was taken at {}", site_text(*taken));
  if (signals.empty() || wait.target.kind == WaitKind::grid_sync) return "";
  if (wait.target.kind == WaitKind::spin_lock)
    return format(" from {}, where it is taken, to {}", site_text(wait.where.site), lines_of(signals));
  return format("; look for a path that skips {}", lines_of(signals));
}

std::optional<std::string> advice_on_cycle(const WaitGraph& graph, const Stall& stall) {
  const std::vector<std::size_t>& waits = stall.cause.waits;
  const Wait& root = graph.waits[waits.front()];
  if (graph.view_of(root.launch).evidence == Evidence::board) return std::nullopt;
  const auto first_at = [&](std::initializer_list<WaitKind> kinds) -> const Wait* {
    const auto found = std::ranges::find_if(
        waits, [&](std::size_t wait) { return std::ranges::count(kinds, graph.waits[wait].target.kind) != 0; });
    return found != waits.end() ? &graph.waits[*found] : nullptr;
  };
  if (const Wait* meeting = first_at({WaitKind::warp_sync}))
    return format("lanes at {} wait for others of their warp, which wait for them: signal or release before they meet",
                  site_text(meeting->where.site));
  if (const Wait* meeting = first_at({WaitKind::syncthreads, WaitKind::cluster_barrier}))
    return format("{} at {} counts every thread, also those that are waiting: {}", title_of(meeting->target),
                  site_text(meeting->where.site),
                  first_at({WaitKind::spin_lock}) != nullptr ? "release the lock before it"
                                                             : "signal before it, or have all roles come to it");
  std::set<Site> sites;
  for (const auto& [ends, signal] : stall.signals) sites.insert(signal.where.site);
  if (sites.empty()) return root.is_lock ? std::nullopt : std::optional<std::string>("");
  if (first_at({WaitKind::mbarrier, WaitKind::named_barrier}) != nullptr)
    return format("one side has skipped or repeated an arrival or a phase: check that {} run{} once for every wait",
                  lines_text(sites, " and "), sites.size() == 1 ? "s" : "");
  return format("each side signals only after its own wait: one must get to {} first", lines_text(sites, " or "));
}

std::string advice_on_count(const Wait& wait, const ReportedSignals& signals) {
  const std::string lines = signals.empty() ? "" : " at " + lines_of(signals, " and ");
  switch (wait.miscount ? wait.miscount->kind : Miscount::Kind::all_arrivers_wait) {
    case Miscount::Kind::wrong_byte_count:
      return format("make the bytes that are expected those that are copied{}", lines);
    case Miscount::Kind::too_few_registers:
      return "make the register counts of all roles add up to no more than the block was launched with";
    case Miscount::Kind::too_few_threads: return "give the barrier the count of the threads that come to it";
    case Miscount::Kind::too_few_arrivers:
      return format("initialise it with the number of arrivals that are made{}", lines);
    default: return format("check its count against the arrivals{}, and that none comes only after this wait", lines);
  }
}

std::string advice_on_split(const WaitGraph& graph, const Cause& cause) {
  const auto is_at = [&](WaitKind kind) {
    return [&graph, kind](std::size_t wait) { return graph.waits[wait].target.kind == kind; };
  };
  if (std::ranges::any_of(cause.waits, is_at(WaitKind::warp_sync)))
    return "give the operation the mask of the lanes that come to it, or move it out of the branch";
  if (std::ranges::any_of(cause.waits, is_at(WaitKind::named_barrier)))
    return "check that all who are to meet use one barrier number, and that its count is theirs";
  return "make the condition the same for the whole block, or move the barrier out of the branch or loop";
}

std::optional<Explanation> explain_poll(const Wait& wait, const ReportedSignals& signals) {
  const Awaited& awaited = wait.awaited;
  const std::string title = title_of(wait.target);
  constexpr const char* load_afresh = "poll with an acquire or volatile load of device scope";
  switch (awaited.oddity) {
    case Awaited::Oddity::overshot:
      return {
          {format("{} is {}, past the {} that is awaited", title, awaited.seen.value_or(0), awaited.wanted.value_or(0)),
           "the wait is for that very value, and the word does not come back to it",
           format("check that it starts afresh in each launch, and how much is added{}",
                  signals.empty() ? "" : " at " + lines_of(signals))}};
    case Awaited::Oddity::stale:
      return {{format("the poll of {} reads a stale copy", title),
               "memory has the value that is awaited, but the load is served by its SM's cache", load_afresh}};
    case Awaited::Oddity::cached:
      return {{format("the poll of {} may be reading a stale copy", title),
               "the load is served by its SM's cache, which a write from another SM does not reach", load_afresh}};
    case Awaited::Oddity::lapped:
      return {{format("the wait at {} may be for a phase that has already ended", title),
               "a phase has ended unseen by the waiters, and a parity does not tell it from the next but one",
               "let no phase end before every waiter has seen the one before, and flip the parity after each wait"}};
    case Awaited::Oddity::none: break;
  }
  const std::string goal = format("{} must {}", title, goal_text(awaited));
  if (!wait.resets.empty())
    return {{format("{}, and may have been reset after its signal came", goal),
             format("nobody is left to signal it, and {} writes the value that keeps the wait going",
                    site_text(wait.resets.front())),
             "reset it only once every waiter has seen it, and share it with no other launch; or count up instead"}};
  if (wait.target.kind == WaitKind::spin_lock && !signals.empty())
    return {{format("{} is held, and nobody who could release it still runs", title),
             "the word does not say who took it last",
             format("release it on every path{}", where_to_signal(wait, signals))}};
  const bool has_sender =
      std::ranges::any_of(signals, [](const ReportedSignal& signal) { return !signal.who.blocks.empty(); });
  if (!wait.knows_signallers) return std::nullopt;
  if (has_sender && wait.parties.empty())
    return {{format("{}, and all who could see to that wait for it or have gone past", goal),
             "no thread that still runs is going to signal it",
             format("check what keeps them from {}, and that no count which leads there is reset too early",
                    lines_of(signals))}};
  if (has_sender) return std::nullopt;
  if (awaited.memory == Memory::pinned)
    return {{format("{}, which is left to the host", goal),
             "it is in pinned memory, and no running kernel writes such a value there",
             "check that a thread of the host is going to write it, and is not itself waiting for the GPU"}};
  return {{format("{}, and no running kernel sees to that", goal),
           "the signal is left to the host, a peer, or a kernel that is not running",
           "check that whoever is to write it has been started, and is not queued behind this kernel"}};
}

}  // namespace warpdog::wording
