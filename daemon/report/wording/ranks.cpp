#include "daemon/report/wording/ranks.hpp"

#include <fmt/format.h>

#include "daemon/report/wording/hosts.hpp"
#include "daemon/report/wording/phrases.hpp"

namespace warpdog {
namespace {

using fmt::format;

std::string ranks_text(const Ranges& ranks) { return indices_text("rank", ranks); }
const char* by_number(const Ranges& ranks, const char* one, const char* many) { return count(ranks) == 1 ? one : many; }

// "all-reduce" for AllReduce.
std::string operation_text(const std::string& name) {
  if (name == "Generic") return "a collective";
  if (name == "Recv") return "a receive";
  if (name == "Send") return "a send";
  if (name == "SendRecv") return "sends and receives";
  std::string text;
  for (const unsigned char letter : name) {
    if (std::isupper(letter) != 0 && !text.empty()) text += '-';
    text += static_cast<char>(std::tolower(letter));
  }
  return text;
}

Event first_host_line(const Peer& peer) {
  const std::vector<Event> lines = host_lines(peer.host);
  const auto with_line = std::ranges::find_if(lines, [](const Event& line) { return line.site != Site{}; });
  return with_line != lines.end() ? *with_line : lines.empty() ? Event{} : lines.front();
}

class VerdictWriter {
 public:
  VerdictWriter(const RankDiagnosis& found, const std::map<Index, RankEvidence>& ranks, ReportedFinding& words)
      : found_(found), ranks_(ranks), words_(words), root_(found.waits.front()) {}

  void write() {
    const Peer& waiter = *ranks_.at(first_of(root_.ranks)).peer;
    std::tie(words_.process, words_.node, words_.test) = std::tie(waiter.process, waiter.node, waiter.host.test);
    words_.kind = found_.verdict == RankDiagnosis::Verdict::mismatch ? Kind::collective_mismatch : Kind::missing_rank;
    words_.collective = collective_text(root_.collective);
    words_.diagnosed_ms = root_.collective.waited_ms;
    add_those_that_do_not_wait();
    add_waits();
    words_.site = words_.ranks.front().site;
    if (found_.verdict == RankDiagnosis::Verdict::missing) missing();
    if (found_.verdict == RankDiagnosis::Verdict::mismatch) mismatch();
    if (found_.verdict == RankDiagnosis::Verdict::unseen) unseen();
  }

 private:
  using Activity = RankState::Activity;
  using Role = RankGroup::Role;

  [[nodiscard]] Role role_of(Index rank) const {
    return contains(found_.culprits, rank)     ? Role::culprit
           : contains(found_.candidates, rank) ? Role::candidate
                                               : Role::waiting;
  }

  // Which other operations it has called more often than those who wait for it.
  [[nodiscard]] std::string extra_calls_of(const Peer& peer) const {
    const auto counts_of = [&](const Peer& its) {
      const auto found =
          std::ranges::find(its.doing.memberships, root_.collective.communicator, &Membership::communicator);
      return found != its.doing.memberships.end() ? found->counts : std::map<std::string, Index>();
    };
    std::map<std::string, Index> usual = counts_of(*ranks_.at(first_of(root_.ranks)).peer);
    std::vector<std::string> extra;
    for (const auto& [operation, calls] : counts_of(peer))
      if (calls > usual[operation]) extra.push_back(format("{} {}", operation_text(operation), usual[operation] + 1));
    return format("{}", fmt::join(extra, " and "));
  }

  [[nodiscard]] Event state_of(const RankEvidence& evidence) const {
    const Peer& peer = *evidence.peer;
    if (const ReportedFinding* own = evidence.finding)
      return {format("{} {}: {}", own->is_proven() ? "stuck in" : "held up in", launch_text(*own), own->summary),
              own->site};
    Event line = first_host_line(peer);
    const auto with_line = [&](const std::string& text) {
      return Event{line.text.empty() ? text : text + ", " + line.text, line.site};
    };
    switch (peer.doing.activity) {
      case Activity::unknown: return {format("on {}, from which there is no evidence but NCCL's counts", peer.node)};
      case Activity::exited: return {"dead: its process has ended"};
      case Activity::on_host: return with_line("on the host, with no kernel running");
      case Activity::working: return with_line("at other work, whose kernels keep ending");
      default: return with_line(peer.state);
    }
  }

  // Ranks that are alike are one group.
  void add_those_that_do_not_wait() {
    Ranges waiting, not_known = found_.candidates;
    for (const CollectiveWait& wait : found_.waits) waiting += wait.ranks;
    std::map<std::tuple<Role, std::string, Site>, Ranges> groups;
    for_each_in(ranks_, found_.culprits + found_.candidates - waiting, [&](Index rank, const RankEvidence& evidence) {
      const Event state = state_of(evidence);
      groups[{role_of(rank), state.text, state.site}] += rank;
      not_known -= rank;
    });
    for (const auto& [key, ranks] : groups)
      words_.ranks.push_back({ranks, std::get<0>(key), std::get<1>(key), std::get<2>(key)});
    std::ranges::stable_sort(words_.ranks, {}, [](const RankGroup& group) {
      return std::pair(group.role != Role::culprit, first_of(group.ranks));
    });
    if (not_known -= waiting; !not_known.empty())
      words_.ranks.push_back({not_known, Role::candidate, "not seen: there is no evidence from there"});
  }

  // The sides of a mismatch stand apart, with the fewest first. Other waits are folded by operation and line.
  void add_waits() {
    const auto site_of = [&](const CollectiveWait& wait) {
      const RankEvidence& evidence = ranks_.at(first_of(wait.ranks));
      const bool is_own = wait.collective.form == Collective::Form::own_kernel;
      return is_own ? evidence.finding->site : first_host_line(*evidence.peer).site;
    };
    const std::size_t apart = std::max<std::size_t>(found_.sides, 1);
    for (std::size_t index = apart; index-- > 0;) {
      const CollectiveWait& wait = found_.waits[index];
      words_.ranks.push_back({wait.ranks, role_of(first_of(wait.ranks)), "in " + side_text(wait), site_of(wait)});
    }
    std::map<std::pair<std::string, Site>, Ranges> others;
    for (std::size_t index = apart; index < found_.waits.size(); ++index)
      others[{found_.waits[index].collective.operation, site_of(found_.waits[index])}] += found_.waits[index].ranks;
    for (const auto& [key, ranks] : others)
      words_.ranks.push_back(
          {ranks, Role::waiting, format("held up in turn, in {}", operation_text(key.first)), key.second});
  }

  // With whatever tells it from the other side of a mismatch.
  [[nodiscard]] std::string side_text(const CollectiveWait& wait) const {
    const Collective& its = wait.collective;
    std::string text = collective_text(its);
    if (found_.sides < 2) return text;
    const Collective& other = found_.waits[&wait == &root_ ? 1 : 0].collective;
    if (its.communicator != other.communicator && !its.communicator.empty())
      return text + " of communicator " + its.communicator;
    if (text != collective_text(other) || its.size.empty()) return text;
    return its.size != other.size ? text + " of " + its.size
                                  : format("{}, after {} other collectives", text, its.position - its.number);
  }

  [[nodiscard]] std::string waiters_text() const {
    return format("{} {} in", ranks_text(root_.ranks), by_number(root_.ranks, "waits", "wait"));
  }

  void missing() {
    const Ranges& missing = found_.missing;
    const RankEvidence& first = ranks_.at(first_of(missing));
    const Activity activity = first.peer->doing.activity;
    const bool is_sure = contains(found_.culprits, first_of(missing));
    if (is_sure && first.finding != nullptr && first.finding->is_proven()) words_.certainty = Certainty::proven;
    const bool is_final = words_.is_proven() || activity == Activity::exited || words_.action != Action::none;
    words_.summary =
        format("{} {} entered {}, which {}", ranks_text(missing),
               is_final ? "never" : by_number(missing, "has not", "have not"), words_.collective, waiters_text());
    words_.basis =
        format("it has lasted {}, and {}", duration_text(std::chrono::milliseconds(words_.diagnosed_ms)),
               is_sure ? "cannot end until all its ranks have entered" : "which ranks it needs is not known");
    if (activity == Activity::exited)
      words_.advice = "look in the dead rank's log, and the system's, for why it has ended";
    if (activity == Activity::on_host && first.finding == nullptr)
      words_.advice = "unless it is only late, make every rank call the collective, also on paths that only some take";
    if (activity == Activity::unknown) words_.advice = other_nodes;
  }

  void mismatch() {
    if (found_.sides < 2) {
      words_.summary =
          format("{} called {} in place of {}, which {}", ranks_text(found_.missing),
                 extra_calls_of(*ranks_.at(first_of(found_.missing)).peer), words_.collective, waiters_text());
    } else {
      const CollectiveWait& other = found_.waits[1];
      words_.summary =
          format("{} {} in {}, while {} {} in {}", ranks_text(other.ranks), by_number(other.ranks, "is", "are"),
                 side_text(other), ranks_text(root_.ranks), by_number(root_.ranks, "is", "are"), side_text(root_));
    }
    words_.basis = "NCCL matches calls by their order alone, so each side waits for a call that the other has not made";
    words_.advice = "call the same collectives, with the same sizes, in the same order on every rank";
  }

  void unseen() {
    words_.summary =
        format("{} {}, and nothing is known of {}", waiters_text(), words_.collective, ranks_text(found_.missing));
    words_.basis = "all its other ranks have entered it";
    words_.advice = other_nodes;
  }

  static constexpr const char* other_nodes =
      "read the report of the other node; with --evidence-dir on all nodes, they are merged";

  const RankDiagnosis& found_;
  const std::map<Index, RankEvidence>& ranks_;
  ReportedFinding& words_;
  const CollectiveWait& root_;
};

}  // namespace

std::string collective_text(const Collective& collective) {
  if (collective.form == Collective::Form::own_kernel) return collective.operation;
  const std::string operation = operation_text(collective.operation);
  if (collective.number != 0) return format("{} {}", operation, collective.number);
  const std::string named = operation.find(' ') == std::string::npos ? "the " + operation : operation;
  return collective.form == Collective::Form::in_graph ? named + " of a CUDA graph" : named;
}

void word_verdict(const RankDiagnosis& found, const std::map<Index, RankEvidence>& ranks, ReportedFinding& words) {
  VerdictWriter(found, ranks, words).write();
}

std::string note_on_full_collective(const CollectiveWait& wait) {
  return format("{} are in {}, and no rank is known to be missing from it; the network may be slow or broken",
                ranks_text(wait.ranks), collective_text(wait.collective));
}

}  // namespace warpdog
