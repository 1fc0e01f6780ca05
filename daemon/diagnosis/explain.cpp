#include "daemon/diagnosis/explain.hpp"

#include <fmt/format.h>

#include "instrumentation/phrases.hpp"
#include "instrumentation/room.hpp"

namespace warpdog {
namespace {

using fmt::format;

std::string title_of(const Wait& wait) {
  constexpr std::array nouns = {"grid barrier", "latch",      "mutex",          "semaphore",
                                "turnstile",    "wait_until", "a block barrier"};
  if (wait.primitive >= Primitive::machine_wait) return wait.name;
  const char* noun = nouns.at(static_cast<std::size_t>(wait.primitive));
  return wait.name.empty() ? noun : format("{} \"{}\"", noun, wait.name);
}

std::string position_of(const Wait& wait) {
  const char* unit = wait.primitive == Primitive::turnstile ? "turn" : "round";
  return title_of(wait) + (wait.round ? format(", {} {}", unit, *wait.round) : "") +
         (wait.progress.empty() ? "" : format(" ({})", wait.progress));
}

// What the awaited were to do, and how to make sure that they do.
std::pair<std::string, std::string> duty_of(const Wait& wait) {
  const std::string title = title_of(wait);
  switch (wait.primitive) {
    case Primitive::grid_barrier:
      return {format("arriving in round {} of {}", wait.round.value_or(0), title),
              "give every block the same number of rounds, or call arrive_and_drop() before returning"};
    case Primitive::latch: return {"counting down " + title, "count down on every path, or lower the count"};
    case Primitive::spin_lock: return {"releasing " + title, "release it on every path"};
    case Primitive::mutex: return {"unlocking " + title, "unlock on every path, as lock_guard does"};
    case Primitive::semaphore: return {"releasing " + title, "release the permit on every path"};
    case Primitive::turnstile:
      return {format("passing turn {} of {}", wait.round.value_or(0), title),
              "acquire and release the turn on every path, even with nothing to do"};
    case Primitive::machine_wait: return {"ending the wait at " + title, "arrive, signal or release on every path"};
    default: return {"ending " + title, "send the signal on every path"};
  }
}

class Explainer {
 public:
  Explainer(const Snapshot& snapshot, const Cause& cause, bool proven)
      : snapshot_(snapshot),
        cause_(cause),
        root_(snapshot.waits[cause.waits.front()]),
        kernel_(snapshot.kernels[root_.kernel]) {
    finding_ = {.kind = cause.kind,
                .proven = proven,
                .kernel = kernel_.name.empty() ? "unknown" : kernel_.name,
                .grid = kernel_.grid,
                .block = kernel_.block,
                .site = root_.site,
                .stack = root_.stack,
                .round = root_.round,
                .culprits = suspects(cause.culprits),
                .candidates = suspects(cause.candidates),
                .history = root_.history,
                .exited = kernel_.exited,
                .not_started = kernel_.not_started,
                .evidence = snapshot.evidence};
    for (const std::size_t wait : cause.waits) list(snapshot.waits[wait]);
    for (const std::size_t wait : cause.victims) list(snapshot.waits[wait]);
    for (std::size_t entry = 0; entry < details_.size(); ++entry) fill_in(finding_.waiters[entry], details_[entry]);
    for (const auto& [block, resident] : kernel_.running)
      finding_.running.add(finding_.running.end(), Interval(block, block + 1));
  }

  Finding explain() {
    switch (cause_.kind) {
      case Kind::never_scheduled: never_scheduled(); break;
      case Kind::exited_early: exited_early(); break;
      case Kind::cycle: cycle(); break;
      case Kind::divergent_barrier: divergent_barrier(); break;
      case Kind::miscounted: miscounted(); break;
      case Kind::starved: starved(); break;
      case Kind::runaway: runaway(); break;
      default: unsignalled(); break;
    }
    if (!finding_.proven && cause_.kind != Kind::starved && !snapshot_.is_post_mortem)
      finding_.basis += format("; nobody who could end the wait has shown progress, and it has lasted {}",
                               duration_text(root_.waited));
    return finding_;
  }

 private:
  using WarpSet = std::uint32_t;
  static constexpr Index most_warps = 32;

  struct Details {
    std::map<Index, WarpSet> warps;         // by block
    std::map<std::size_t, Ranges> awaited;  // by kernel
  };

  [[nodiscard]] Group group(std::size_t kernel, Ranges blocks) const {
    const Kernel& of = snapshot_.kernels[kernel];
    Group result{std::move(blocks), of.grid, {}, {}, of.relation == Kernel::Relation::logical};
    if (kernel != root_.kernel && !result.logical)
      result.kernel = !of.name.empty()                           ? of.name
                      : of.relation == Kernel::Relation::earlier ? "an earlier launch"
                                                                 : "another kernel";
    return result;
  }

  [[nodiscard]] Group group(const Blame& blame) const {
    Group result = group(blame.kernel, blame.blocks);
    result.threads = blame.threads;
    return result;
  }

  [[nodiscard]] std::vector<Suspect> suspects(const std::vector<Blame>& blames) const {
    std::vector<Suspect> all;
    all.reserve(blames.size());
    for (const Blame& blame : blames) all.push_back({group(blame), blame.state});
    return all;
  }

  // Waits at one line are listed as one, even if they are for different elements of an array.
  void list(const Wait& wait) {
    const auto [entry, is_new] = listed_.try_emplace({wait.kernel, wait.site, wait.primitive}, finding_.waiters.size());
    if (is_new) finding_.waiters.push_back({group(wait.kernel, {}), {}, position_of(wait), wait.site});
    Waiting& waiting = finding_.waiters[entry->second];
    if (!is_new && !waiting.at.starts_with(title_of(wait)) && !waiting.at.ends_with(" and others"))
      waiting.at += " and others";
    const Index warps = warps_in(snapshot_.kernels[wait.kernel].block);
    Details& details = is_new ? details_.emplace_back() : details_[entry->second];
    for (const Waiter& waiter : wait.waiters)
      details.warps[waiter.block] |= waiter.whole_block
                                         ? static_cast<WarpSet>((1ULL << std::min(warps, most_warps)) - 1)
                                         : WarpSet{1} << waiter.warp % most_warps;
    for (const Party& party : wait.parties)
      if (party.role != Party::Role::done && !party.blocks.empty()) details.awaited[party.kernel] += party.blocks;
  }

  void fill_in(Waiting& waiting, const Details& details) const {
    std::map<WarpSet, Ranges> alike;
    for (const auto& [block, warps] : details.warps) alike[warps] += block;
    for (const auto& [set, blocks] : alike) {
      Ranges warps;
      for (Index warp = 0; warp < most_warps; ++warp)
        if ((set >> warp & 1) != 0) warps += warp;
      waiting.who.blocks += blocks;
      waiting.warps += warps;
      if (alike.size() > 1) waiting.shares.push_back({blocks, warps});
    }
    for (const auto& [kernel, blocks] : details.awaited) waiting.awaits.push_back(group(kernel, blocks));
  }

  [[nodiscard]] std::string accused() const {
    const std::vector<Suspect>& all = finding_.culprits.empty() ? finding_.candidates : finding_.culprits;
    constexpr std::size_t most = 3;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < std::min(all.size(), most); ++i) names.push_back(group_text(all[i].who));
    return format("{}{}{}", finding_.culprits.empty() ? "some of " : "", fmt::join(names, " and "),
                  all.size() > most ? " and others" : "");
  }

  [[nodiscard]] bool accuses_one() const {
    return finding_.culprits.size() == 1 && count(finding_.culprits.front().who.blocks) == 1 &&
           count(finding_.culprits.front().who.threads) <= 1;
  }

  void never_scheduled() {
    const Device& device = snapshot_.device;
    const Occupancy bound = occupancy_bound(device, kernel_);
    const std::size_t room = std::size_t{device.sms} * bound.blocks_per_sm, resident = kernel_.running.size();
    const char* machine = device.is_cpu_executor ? "the CPU executor" : "this GPU";
    const std::string limit = format("{} blocks of this kernel ({} SMs x {}, limited by {})", room, device.sms,
                                     bound.blocks_per_sm, bound.limited_by);
    finding_.summary = format("{} {} never scheduled", accused(), accuses_one() ? "was" : "were");
    if (resident >= room)
      finding_.basis = format("{} holds {}", machine, limit);
    else if (kernel_.occupancy || device.is_cpu_executor)
      finding_.basis = format("{} holds {}, but other kernels leave room for only {}", machine, limit, resident);
    else
      finding_.basis =
          format("{} has room for only {} blocks of this kernel (warpdog::launch would tell what limits it)", machine,
                 resident);
    finding_.basis += ", and the waiting blocks never give up their place";
    finding_.advice =
        format("launch at most {} blocks and give each more work, or use {}", resident,
               root_.primitive == Primitive::turnstile ? "ticket() for one lap and for_each_block for more"
                                                       : "for_each_block");
    if (!finding_.proven && !snapshot_.is_post_mortem && kernel_.occupancy && kernel_.grid.size() <= room) {
      // The grid is only queued behind a kernel that is not watched, and that one may be merely slow.
      finding_.warning = true;
      finding_.advice = "if the other kernel waits for this one, launch this one first, or use for_each_block";
    } else if (finding_.culprits.empty()) {
      finding_.basis += "; but a signal from outside the kernel that never comes would look the same";
    }
  }

  void exited_early() {
    const auto [duty, advice] = duty_of(root_);
    finding_.summary = format("{} returned without {}", accused(), duty);
    finding_.basis = finding_.culprits.empty() ? "these have exited, and it is not known which of them was due"
                     : root_.needs_all
                         ? "the wait cannot end without those who have exited"
                         : "the signal was due from those who have exited, and nobody else is left to send it";
    finding_.advice = advice;
  }

  void cycle() {
    const std::size_t length = cause_.links.size();
    for (std::size_t i = 0; i < length; ++i) {
      const Wait& wait = snapshot_.waits[cause_.waits[i]];
      finding_.chain.push_back({format("{}: at {}, for {}", group_text(group(cause_.links[i])), title_of(wait),
                                       group_text(group(cause_.links[(i + 1) % length]))),
                                wait.site});
    }
    const std::string first = group_text(group(cause_.links.front()));
    if (length == 1)
      finding_.summary =
          format("{} must end a wait of {} own, at {}", accused(), accuses_one() ? "its" : "their", title_of(root_));
    else if (length == 2)
      finding_.summary = format("{} and {} wait for each other", first, group_text(group(cause_.links.back())));
    else
      finding_.summary = format("{} and {} others wait for each other in a ring", first, length - 1);
    finding_.basis = length == 1
                         ? "it cannot go on while it, or a thread that it must meet at a block barrier, is waiting"
                         : "each must act to end the wait of the one before, and is itself waiting";
    const bool all_locks =
        std::ranges::all_of(cause_.waits, [&](std::size_t wait) { return is_lock(snapshot_.waits[wait].primitive); });
    finding_.advice = length == 1 ? "release it before taking it again, and before any block barrier"
                      : all_locks
                          ? "take the locks in one order everywhere"
                          : "make all blocks reach these waits in the same order, and hold nothing while they wait";
  }

  void divergent_barrier() {
    Ranges blocks;
    for (const Blame& culprit : cause_.culprits) blocks += culprit.blocks;
    const Index block = first_of(blocks);
    std::vector<std::string> lines;
    for (const std::size_t index : cause_.waits) {
      const Wait& wait = snapshot_.waits[index];
      Group part = group(wait.kernel, only(block));
      for (const Waiter& waiter : wait.waiters)
        if (waiter.block == block) part.threads += threads_of(waiter);
      if (!part.threads.empty())
        finding_.chain.push_back({group_text(part) + (wait.name.empty() ? "" : " at " + position_of(wait)), wait.site});
      if (std::ranges::count(lines, site_text(wait.site)) == 0) lines.push_back(site_text(wait.site));
    }
    finding_.summary = format("the threads of {} are at different barriers: {}",
                              group_text(group(root_.kernel, blocks)), fmt::join(lines, " and "));
    finding_.basis = !root_.miscount.empty()
                         ? root_.miscount
                         : "the hardware counts them as one barrier, so some threads go on too early";
    finding_.advice = "make the condition the same for the whole block, or move the barrier out of the branch or loop";
  }

  void miscounted() {
    finding_.summary =
        format("{} can never reach its count{}", title_of(root_), root_.progress.empty() ? "" : ": " + root_.progress);
    finding_.basis = root_.miscount;
    finding_.advice = root_.primitive == Primitive::machine_wait
                          ? "make what is expected agree with what is given, on every path"
                          : "make the count and the members agree with the launch, and use it in one kernel at a time";
  }

  void unsignalled() {
    finding_.summary =
        format("nothing that still runs is going to end {}",
               root_.primitive == Primitive::predicate ? title_of(root_) : "the wait at " + title_of(root_)) +
        blocked_host();
    finding_.basis = finding_.proven ? "every thread that could signal has returned or is waiting too"
                     : root_.closed  ? "it is not known what has become of those who are to signal"
                                     : "anyone may signal it";
    if (snapshot_.is_post_mortem && !finding_.proven)
      finding_.basis = "no thread is going to signal it, though the host or another device might";
    if (root_.closed || snapshot_.is_post_mortem)
      finding_.advice =
          "check that the signal is sent, and that it is not changed again before every waiter has seen it";
    else if (root_.primitive == Primitive::semaphore)
      finding_.advice =
          "check that every acquire has its release; released_by::holders lets warpdog name who kept a permit";
    else
      finding_.advice =
          "check that the signal is sent and not overwritten; if it only comes late, raise --stall-timeout";
  }

  void starved() {
    finding_.warning = true;
    finding_.summary =
        format("{} never got what {} tries for", group_text(finding_.waiters.front().who), title_of(root_));
    finding_.basis = format("others took it {} times in {}", root_.overtaken, duration_text(root_.waited));
    finding_.advice = "queue with lock() or acquire(), which are fair, instead of trying in a loop";
  }

  // A host that waits for the kernel on purpose is nothing to remark on.
  [[nodiscard]] std::string blocked_host() const {
    const auto call = std::ranges::find_if(snapshot_.host_calls,
                                           [](const std::string& name) { return !name.ends_with("Synchronize"); });
    if (call == snapshot_.host_calls.end()) return "";
    return format(", and the host is blocked in {}{}", *call,
                  call->starts_with("cuLaunch") ? " (loading a kernel, or with its queue full)" : "");
  }

  void overdue() {
    finding_.waiters.clear();
    finding_.culprits.clear();
    finding_.summary = format("it has run for {}{}", duration_text(root_.waited), blocked_host());
    finding_.basis = format("nothing in {} holds it back, and the launch log cannot see inside it", kernel_.stream);
    if (kernel_.occupancy) {
      const Index sms = snapshot_.device.sms, per_sm = kernel_.occupancy->blocks_per_sm;
      const std::size_t room = std::size_t{sms} * per_sm;
      finding_.basis += format("; this GPU holds at most {} of its blocks at once ({} SMs x {}){}", room, sms, per_sm,
                               kernel_.grid.size() > room ? ", so a wait for all of them cannot end" : "");
    }
    finding_.advice = "to learn who never arrived, and on which line, run it with --dump and --kernel-timeout";
  }

  void runaway() {
    if (root_.waiters.empty()) return overdue();
    if (root_.primitive == Primitive::loop) {
      finding_.summary = format("{} {} for nobody, and {} not finished", accused(), accuses_one() ? "waits" : "wait",
                                accuses_one() ? "has" : "have");
      finding_.basis = snapshot_.repeats_itself ? "it keeps coming back to the very same state"
                       : snapshot_.evidence == "dump"
                           ? "a dump shows one instant, so this is an endless loop only if the kernel was overdue"
                           : "it has not been seen to repeat itself, so it may only be slow";
      finding_.advice = "check that the loop ends for every input";
      return;
    }
    finding_.summary = format("{} {} on without {}", accused(), accuses_one() ? "runs" : "run", duty_of(root_).first);
    finding_.basis = "it is in no watched wait, so it may be in an endless loop";
    finding_.advice =
        "check its loops (--dump gives the line); if the work is only slow, call progress() in it or raise "
        "--stall-timeout";
  }

  const Snapshot& snapshot_;
  const Cause& cause_;
  const Wait& root_;
  const Kernel& kernel_;
  Finding finding_;
  std::map<std::tuple<std::size_t, Site, Primitive>, std::size_t> listed_;
  std::vector<Details> details_;  // for each of the finding's waiters
};

}  // namespace

Finding explain(const Snapshot& snapshot, const Cause& cause, bool proven) {
  return Explainer(snapshot, cause, proven).explain();
}

}  // namespace warpdog
