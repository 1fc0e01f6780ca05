#include "daemon/diagnosis/ranks.hpp"

#include <algorithm>
#include <set>

namespace warpdog {
namespace {

using Activity = RankState::Activity;
using Verdict = RankDiagnosis::Verdict;

bool is_transfer(const Collective& collective) {
  return collective.operation == "Send" || collective.operation == "Recv" || collective.operation == "SendRecv";
}

std::optional<Index> count_of(const Membership* membership, const std::string& operation) {
  if (membership == nullptr || !membership->counts.contains(operation)) return std::nullopt;
  return membership->counts.at(operation);
}

class RankGraph {
 public:
  explicit RankGraph(const std::map<Index, RankState>& ranks) : ranks_(ranks) {
    for (const auto& [rank, state] : ranks) {
      for (const Membership& membership : state.memberships) {
        Communicator& communicator = communicators_[membership.communicator];
        communicator.size = membership.size;
        communicator.members[membership.rank] = rank;
        for (const auto& [operation, calls] : membership.counts)
          communicator.fewest[operation] =
              std::min(calls, communicator.fewest.try_emplace(operation, calls).first->second);
      }
    }
    group_waits();
    for (Node& node : nodes_) find_absent(node);
  }

  RankDiagnosis diagnose() {
    std::ranges::stable_sort(nodes_, std::greater(), [](const Node& node) {
      return std::tuple(count(node.strayed), count(node.roots), count(node.wait.ranks));
    });
    RankDiagnosis found;
    if (nodes_.empty()) return found;
    if (!nodes_.front().strayed.empty())
      found = {.verdict = Verdict::mismatch,
               .sides = 1,
               .missing = nodes_.front().strayed,
               .culprits = nodes_.front().strayed};
    else if (!nodes_.front().roots.empty())
      found = missing_ranks();
    else if (const std::size_t sides = move_cycles_to_the_front(); sides > 1)
      found = mismatch_of(sides);
    else
      found = unseen_ranks();
    for (const Node& node : nodes_) found.waits.push_back(node.wait);
    return found;
  }

 private:
  struct Communicator {
    Index size = 0;
    std::map<Index, Index> members;       // the job's ranks, by its own numbers
    std::map<std::string, Index> fewest;  // calls of each operation
  };

  struct Node {
    CollectiveWait wait;
    // Those whom it lacks.
    Ranges roots;    // that wait in no collective
    Ranges strayed;  // the same, and they have called another collective in its place
    Ranges held;     // that wait in another
    Ranges unseen;
    bool is_sure = true;  // that it needs them all
  };

  [[nodiscard]] const Membership* membership_of(Index rank, const std::string& communicator) const {
    const std::vector<Membership>& all = ranks_.at(rank).memberships;
    const auto found = std::ranges::find(all, communicator, &Membership::communicator);
    return found != all.end() ? &*found : nullptr;
  }

  // Where only the kernel's name is known, the counts may tell the rest.
  [[nodiscard]] Collective identified(Collective collective, const RankState& state) const {
    if (!collective.communicator.empty() || collective.form == Collective::Form::own_kernel) return collective;
    if (state.memberships.size() == 1) collective.communicator = state.memberships.front().communicator;
    for (const Membership& membership : state.memberships) {
      const std::optional<Index> own = count_of(&membership, collective.operation);
      if (!own || collective.form == Collective::Form::in_graph) continue;
      if (const Index fewest = communicators_.at(membership.communicator).fewest.at(collective.operation);
          fewest < *own)
        std::tie(collective.communicator, collective.number) = std::pair(membership.communicator, fewest + 1);
    }
    return collective;
  }

  void group_waits() {
    std::map<std::tuple<std::string, std::string, Index, std::string, Index>, std::size_t> places;
    for (const auto& [rank, state] : ranks_) {
      for (const Collective& seen : state.waits) {
        const Collective its = identified(seen, state);
        // A rank whose position is not known is taken to be in step.
        auto key =
            std::tuple(its.communicator, its.operation, its.number, its.size, its.peers.empty() ? its.position : rank);
        if (const auto like = places.lower_bound({its.communicator, its.operation, its.number, its.size, 0});
            its.number != 0 && like != places.end() &&
            like->first ==
                std::tuple(its.communicator, its.operation, its.number, its.size, std::get<4>(like->first)) &&
            (its.position == 0 || std::get<4>(like->first) == 0))
          key = like->first;
        const auto [place, is_new] = places.try_emplace(key, nodes_.size());
        CollectiveWait& wait = (is_new ? nodes_.emplace_back(Node{{its}}) : nodes_[place->second]).wait;
        wait.ranks += rank;
        wait.collective.waited_ms = std::max(wait.collective.waited_ms, its.waited_ms);
      }
    }
  }

  // Without its communicator, all that it could be with.
  [[nodiscard]] std::vector<Index> needed_by(Node& node) const {
    const Collective& collective = node.wait.collective;
    std::vector<Index> needed;
    const auto known = communicators_.find(collective.communicator);
    if (known == communicators_.end()) {
      const bool is_own = collective.form == Collective::Form::own_kernel;
      for (const auto& [rank, state] : ranks_)
        if (!is_own || state.shares_memory) needed.push_back(rank);
      const auto is_everybodys = [&](const Membership& each) { return each.size == ranks_.size(); };
      node.is_sure = is_own ? count(node.wait.ranks) > 1
                            : !is_transfer(collective) &&
                                  std::ranges::all_of(ranks_.at(first_of(node.wait.ranks)).memberships, is_everybodys);
      return needed;
    }
    const auto& [size, members, fewest] = known->second;
    node.is_sure = !is_transfer(collective) || count(collective.peers) == 1;
    const Ranges wanted = collective.peers.empty() ? span(0, size) : collective.peers;
    for_each_in(members, wanted, [&](Index /*own*/, Index rank) { needed.push_back(rank); });
    // Those who are not known as members, as after they have left it, can be named only if it numbers them as the job
    // does.
    if (needed.size() < count(wanted) && size > ranks_.rbegin()->first &&
        std::ranges::all_of(members, [](const auto& each) { return each.first == each.second; })) {
      node.unseen = wanted;
      needed.clear();
      for_each_in(ranks_, wanted, [&](Index rank, const RankState& /*state*/) { needed.push_back(rank); });
      for (const Index rank : needed) node.unseen -= rank;
    }
    return needed;
  }

  // Whether it is sending what the waiter receives, or the other way round.
  [[nodiscard]] bool answers(Index rank, const CollectiveWait& wait) const {
    const Membership* waiter = membership_of(first_of(wait.ranks), wait.collective.communicator);
    return std::ranges::any_of(ranks_.at(rank).waits, [&](const Collective& its) {
      return is_transfer(its) && its.communicator == wait.collective.communicator &&
             (its.peers.empty() || waiter == nullptr || contains(its.peers, waiter->rank)) &&
             (its.operation == "SendRecv" || its.operation != wait.collective.operation);
    });
  }

  // The root of a broadcast, for one, may finish it before the others have begun.
  [[nodiscard]] bool has_passed(Index rank, const Collective& collective) const {
    const RankState& state = ranks_.at(rank);
    const bool is_further = std::ranges::any_of(state.waits, [&](const Collective& its) {
      return its.communicator == collective.communicator && collective.position != 0 &&
             its.position > collective.position &&
             std::tie(its.operation, its.number) != std::tie(collective.operation, collective.number);
    });
    const bool has_called = collective.number != 0 && count_of(membership_of(rank, collective.communicator),
                                                               collective.operation) >= collective.number;
    const bool has_left =
        state.activity == Activity::exited && (collective.operation == "Broadcast" || collective.operation == "Reduce");
    return has_called &&
           (is_further || has_left || state.activity == Activity::on_host || state.activity == Activity::working);
  }

  // The waiter's counts include all that it has called before this. A rank that lacks this call, and has more of
  // another operation, has therefore left the order.
  [[nodiscard]] bool has_strayed(Index rank, const CollectiveWait& wait) const {
    const Collective& collective = wait.collective;
    const Membership *its = membership_of(rank, collective.communicator),
                     *waiters = membership_of(first_of(wait.ranks), collective.communicator);
    return its != nullptr && collective.number != 0 && count_of(its, collective.operation) < collective.number &&
           std::ranges::any_of(its->counts, [&](const auto& calls) {
             return calls.second > count_of(waiters, calls.first).value_or(calls.second);
           });
  }

  void find_absent(Node& node) const {
    const Collective& collective = node.wait.collective;
    Ranges stuck;
    for (const Index rank : needed_by(node)) {
      if (contains(node.wait.ranks, rank) || (is_transfer(collective) && answers(rank, node.wait)) ||
          has_passed(rank, collective))
        continue;
      const RankState& state = ranks_.at(rank);
      const std::optional<Index> calls = count_of(membership_of(rank, collective.communicator), collective.operation);
      const bool is_unseen = state.activity == Activity::unknown && (!calls || *calls >= collective.number);
      (!state.waits.empty()           ? node.held
       : is_unseen                    ? node.unseen
       : has_strayed(rank, node.wait) ? node.strayed
                                      : node.roots) += rank;
      if (state.activity == Activity::exited || state.activity == Activity::in_kernel) stuck += rank;
    }
    // A rank that is idle may have no part in it, but one that has died or is stuck holds up the job in any case.
    if (!node.is_sure && !stuck.empty()) std::tie(node.roots, node.is_sure) = std::pair(stuck, true);
  }

  [[nodiscard]] RankDiagnosis missing_ranks() const {
    RankDiagnosis found{.verdict = Verdict::missing, .missing = nodes_.front().roots};
    for (const Node& node : nodes_) (node.is_sure ? found.culprits : found.candidates) += node.roots;
    found.candidates -= found.culprits;
    return found;
  }

  // Takes away the waits that hold up no other, until all that are left do. Returns how many those are.
  std::size_t move_cycles_to_the_front() {
    auto end = nodes_.end();
    for (auto before = nodes_.begin(); std::exchange(before, end) != end;) {
      Ranges awaited;
      std::for_each(nodes_.begin(), end, [&](const Node& node) { awaited += node.held; });
      end = std::stable_partition(nodes_.begin(), end,
                                  [&](const Node& node) { return boost::icl::intersects(node.wait.ranks, awaited); });
    }
    return static_cast<std::size_t>(end - nodes_.begin());
  }

  // The few that went one way while most went another are to blame. An even split has only candidates.
  [[nodiscard]] RankDiagnosis mismatch_of(std::size_t sides) const {
    RankDiagnosis found{.verdict = Verdict::mismatch, .sides = sides};
    for (std::size_t side = 1; side < sides; ++side) found.missing += nodes_[side].wait.ranks;
    if (count(nodes_.front().wait.ranks) > count(found.missing))
      found.culprits = found.missing;
    else
      found.candidates = found.missing + nodes_.front().wait.ranks;
    return found;
  }

  RankDiagnosis unseen_ranks() {
    const auto first = std::ranges::find_if(nodes_, [](const Node& node) { return !node.unseen.empty(); });
    if (first == nodes_.end()) return {};
    std::rotate(nodes_.begin(), first, first + 1);
    return {.verdict = Verdict::unseen, .missing = nodes_.front().unseen, .candidates = nodes_.front().unseen};
  }

  const std::map<Index, RankState>& ranks_;
  std::map<std::string, Communicator> communicators_;
  std::vector<Node> nodes_;
};

}  // namespace

RankDiagnosis diagnose_ranks(const std::map<Index, RankState>& ranks) { return RankGraph(ranks).diagnose(); }

}  // namespace warpdog
