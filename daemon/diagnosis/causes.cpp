#include "daemon/diagnosis/causes.hpp"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <deque>

namespace warpdog {
namespace {

using Graph = boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS>;
using Role = Party::Role;
using Part = Ranges Stuck::Standing::*;

std::size_t total(const std::vector<Blame>& blames) {
  std::size_t blocks = 0;
  for (const Blame& blame : blames) blocks += count(blame.blocks);
  return blocks;
}

void add(std::vector<Blame>& blames, const std::vector<Blame>& more) {
  for (const Blame& blame : more) {
    const auto same = std::ranges::find_if(blames, [&](const Blame& other) {
      return other.kernel == blame.kernel && other.state == blame.state && other.threads == blame.threads;
    });
    if (same != blames.end())
      same->blocks += blame.blocks;
    else if (!blame.blocks.empty())
      blames.push_back(blame);
  }
}

Blame blame_of(const Party& party, Ranges blocks, const char* state) {
  return {party.kernel, std::move(blocks), state, party.threads};
}

Ranges blocks_in(const Wait& wait) {
  Ranges blocks;
  for (const Waiter& waiter : wait.waiters) blocks += waiter.block;
  return blocks;
}

// The vertices are the waits, and one more for room on the device. An edge leads from a wait to what holds it up.
class Walker {
 public:
  Walker(const Snapshot& snapshot, const Stuck& stuck)
      : snapshot_(snapshot), stuck_(stuck), room_(snapshot.waits.size()), graph_(room_ + 1), standings_(room_) {
    for (const std::size_t wait : stuck.waits()) {
      boost::add_edge(room_, wait, graph_);
      for (const Party& party : at(wait).parties) {
        const Stuck::Standing& standing = standings_[wait].emplace_back(stuck.standing(party));
        if (party.role == Role::done || at(wait).divergence != 0) continue;
        for (const std::size_t holder : standing.holders) boost::add_edge(wait, holder, graph_);
        if (!standing.not_started.empty()) boost::add_edge(wait, room_, graph_);
      }
    }
  }

  std::vector<Cause> walk() {
    for (const std::size_t wait : stuck_.waits()) find_defaulters(wait);
    for (const std::vector<std::size_t>& knot : sinks()) find_cause_within(knot);
    for (Cause& cause : causes_) cause.victims = victims_of(cause);
    return causes_;
  }

 private:
  [[nodiscard]] const Wait& at(std::size_t wait) const { return snapshot_.waits[wait]; }

  // The blocks of these waits' parties that have this role and stand this way.
  [[nodiscard]] std::vector<Blame> who(const std::vector<std::size_t>& waits, Role role, Part part,
                                       const char* state) const {
    std::vector<Blame> blames;
    for (const std::size_t wait : waits)
      for (std::size_t i = 0; i < standings_[wait].size(); ++i)
        if (const Party& party = at(wait).parties[i]; party.role == role)
          add(blames, {blame_of(party, standings_[wait][i].*part, state)});
    return blames;
  }

  // A dump tells which threads have strayed. On a board, the hardware has let them all through alike.
  [[nodiscard]] std::vector<Blame> strays_at(const Wait& wait) const {
    if (!snapshot_.is_post_mortem) return {{wait.kernel, blocks_in(wait), "diverged"}};
    if (wait.parties.empty()) return {};
    return {blame_of(wait.parties.front(), wait.parties.front().blocks, "diverged")};
  }

  [[nodiscard]] std::vector<Blame> runners_in(const Wait& loop) const {
    Ranges threads;
    for (const Waiter& runner : loop.waiters) threads += threads_of(runner);
    if (count(threads) == snapshot_.kernels[loop.kernel].block.size()) threads.clear();
    return {{loop.kernel, blocks_in(loop), "running", threads}};
  }

  // A party that owes a signal and has gone, or fallen silent, is a root cause whatever else is wrong.
  void find_defaulters(std::size_t wait) {
    if (at(wait).divergence != 0) return report({Kind::divergent_barrier, {wait}, strays_at(at(wait))});
    if (at(wait).primitive == Primitive::loop) return report({Kind::runaway, {wait}, runners_in(at(wait))});
    if (auto exited = who({wait}, Role::owes, &Stuck::Standing::exited, "exited"); !exited.empty())
      report({Kind::exited_early, {wait}, std::move(exited)});
    if (auto silent = who({wait}, Role::owes, &Stuck::Standing::silent, "running"); !silent.empty())
      report({Kind::runaway, {wait}, {}, std::move(silent)});
    if (auto unknown = who({wait}, Role::owes, &Stuck::Standing::unknown, "unknown"); !unknown.empty())
      report({Kind::unsignalled, {wait}, {}, std::move(unknown)});
  }

  // The sets of waits that hold each other up, and that nothing else does.
  [[nodiscard]] std::vector<std::vector<std::size_t>> sinks() const {
    std::vector<std::size_t> component(room_ + 1);
    std::vector<std::vector<std::size_t>> knots(boost::strong_components(graph_, component.data()));
    for (const std::size_t wait : stuck_.waits()) knots[component[wait]].push_back(wait);
    for (const auto& edge : boost::make_iterator_range(boost::edges(graph_)))
      if (const std::size_t from = component[boost::source(edge, graph_)];
          from != component[boost::target(edge, graph_)])
        knots[from].clear();
    std::erase_if(knots, [](const auto& knot) { return knot.empty(); });
    return knots;
  }

  void find_cause_within(std::vector<std::size_t> knot) {
    // Those who wait for many, as a master for its workers, are nearer the root than those who wait for them.
    std::ranges::stable_sort(knot, std::greater(), [&](std::size_t wait) { return awaited_by(wait); });
    const Wait& root = at(knot.front());
    const Kernel& kernel = snapshot_.kernels[root.kernel];

    std::vector<std::size_t> crowded;
    std::ranges::copy_if(knot, std::back_inserter(crowded), [&](std::size_t wait) { return lacks_room(wait); });
    std::stable_partition(crowded.begin(), crowded.end(), [&](std::size_t wait) { return is_owed_by_unstarted(wait); });
    for (const std::size_t wait : crowded) {
      const std::size_t of = at(wait).kernel;
      Cause cause{Kind::never_scheduled, {wait}};
      const bool may_await_the_host = at(wait).primitive == Primitive::predicate && at(wait).parties.empty();
      (may_await_the_host ? cause.candidates
                          : cause.culprits) = {{of, snapshot_.kernels[of].not_started, "not-started"}};
      report(cause);
    }
    const auto is_explained = [&](std::size_t wait) { return explained_.contains(wait); };
    if (std::ranges::any_of(knot, is_explained)) return;

    std::vector<Blame> suspects = who(knot, Role::may, &Stuck::Standing::silent, "running");
    if (!suspects.empty() && root.closed) return report({Kind::runaway, knot, {}, suspects});
    add(suspects, who(knot, Role::may, &Stuck::Standing::exited, "exited"));
    add(suspects, who(knot, Role::may, &Stuck::Standing::not_started, "not-started"));
    if (const auto unknown = who(knot, Role::may, &Stuck::Standing::unknown, "unknown"); !unknown.empty()) {
      add(suspects, unknown);
      return report({Kind::unsignalled, knot, {}, suspects});
    }
    if (suspects.empty()) {
      if (auto cycle = cycle_from(knot.front())) return report(*cycle);
      if (!root.miscount.empty()) return report({Kind::miscounted, knot});
    }
    if (root.parties.empty()) {
      const Stuck::Standing own = stuck_.standing({root.kernel, span(0, kernel.grid.size())});
      add(suspects, {{root.kernel, own.silent, "running"}});
    }
    const bool skipped_its_count = !suspects.empty() && root.closed && root.primitive != Primitive::predicate;
    report({skipped_its_count ? Kind::exited_early : Kind::unsignalled, knot, {}, suspects});
  }

  [[nodiscard]] std::size_t awaited_by(std::size_t wait) const {
    std::size_t blocks = 0;
    for (const Party& party : at(wait).parties) blocks += count(party.blocks);
    return blocks;
  }

  [[nodiscard]] bool is_owed_by_unstarted(std::size_t wait) const {
    return !who({wait}, Role::owes, &Stuck::Standing::not_started, "").empty();
  }

  [[nodiscard]] bool lacks_room(std::size_t wait) const {
    const Kernel& kernel = snapshot_.kernels[at(wait).kernel];
    const bool awaits_room = boost::edge(wait, room_, graph_).second;
    if (at(wait).primitive != Primitive::predicate && at(wait).closed) return awaits_room;
    if (awaits_room && is_owed_by_unstarted(wait)) return true;
    // Once any thread has returned, the signal may as well have been lost with it.
    const bool nobody_has_left = kernel.exited.empty() && std::ranges::all_of(kernel.running, [&](const auto& block) {
                                   return block.second.threads == kernel.block.size();
                                 });
    return nobody_has_left && (awaits_room || (at(wait).parties.empty() && !kernel.not_started.empty()));
  }

  // A shortest way from this wait back to itself. Waiting for others in the same wait, as at a latch, is none.
  [[nodiscard]] std::optional<Cause> cycle_from(std::size_t start) const {
    std::map<std::size_t, std::size_t> came_from;
    for (std::deque<std::size_t> queue{start}; !queue.empty() && !came_from.contains(start); queue.pop_front()) {
      const std::size_t from = queue.front();
      for (const std::size_t to : boost::make_iterator_range(boost::adjacent_vertices(from, graph_)))
        if (to != room_ && !link(from, to).blocks.empty() && came_from.try_emplace(to, from).second)
          queue.push_back(to);
    }
    if (!came_from.contains(start)) return std::nullopt;
    Cause cause{Kind::cycle};
    do cause.waits.push_back(came_from[cause.waits.empty() ? start : cause.waits.back()]);
    while (cause.waits.back() != start);
    std::ranges::reverse(cause.waits);
    for (std::size_t i = 0; i < cause.waits.size(); ++i)
      cause.links.push_back(link(cause.waits[(i + cause.waits.size() - 1) % cause.waits.size()], cause.waits[i]));
    assign_blame(cause);
    return cause;
  }

  // In a cycle of locks, all are at fault. Elsewhere, the few that went one way while the rest went another have
  // strayed, which cannot be told before everybody has got somewhere.
  void assign_blame(Cause& cycle) const {
    const auto size = [](const Blame& blame) { return count(blame.blocks); };
    const auto fewest = std::ranges::min_element(cycle.links, {}, size);
    const bool all_are_in = who(cycle.waits, Role::owes, &Stuck::Standing::free, "").empty();
    if (std::ranges::all_of(cycle.waits, [&](std::size_t wait) { return is_lock(at(wait).primitive); })) {
      cycle.culprits = who(cycle.waits, Role::owes, &Stuck::Standing::held, "waiting");
      if (cycle.culprits.empty()) add(cycle.candidates, cycle.links);
    } else if (all_are_in && std::ranges::count(cycle.links, size(*fewest), size) == 1) {
      std::rotate(cycle.waits.begin(), cycle.waits.begin() + (fewest - cycle.links.begin()), cycle.waits.end());
      std::rotate(cycle.links.begin(), fewest, cycle.links.end());
      cycle.culprits = {cycle.links.front()};
    } else {
      add(cycle.candidates, cycle.links);
    }
  }

  // Those in the wait `to` whom the wait `from` wants.
  [[nodiscard]] Blame link(std::size_t from, std::size_t to) const {
    for (std::size_t i = 0; i < standings_[from].size(); ++i) {
      const Party& party = at(from).parties[i];
      const bool counts = party.role == Role::owes || (party.role == Role::may && from != to);
      if (counts && standings_[from][i].holders.contains(to))
        return blame_of(party, standings_[from][i].held & blocks_in(at(to)), "waiting");
    }
    return {};
  }

  // One cause is one finding, however many waits it shows at.
  void report(const Cause& cause) {
    explained_.insert(cause.waits.begin(), cause.waits.end());
    const auto same = std::ranges::find_if(causes_, [&](const Cause& other) { return is_same(cause, other); });
    if (same == causes_.end()) return causes_.push_back(cause);
    for (const std::size_t wait : cause.waits)
      if (std::ranges::count(same->waits, wait) == 0) same->waits.push_back(wait);
    add(same->culprits, cause.culprits);
    add(same->candidates, cause.candidates);
  }

  [[nodiscard]] bool is_same(const Cause& one, const Cause& other) const {
    if (one.kind != other.kind) return false;
    const Wait &a = at(one.waits.front()), &b = at(other.waits.front());
    if (one.kind == Kind::divergent_barrier) return a.kernel == b.kernel && a.divergence == b.divergence;
    if (a.primitive == Primitive::loop && b.primitive == Primitive::loop) return a.kernel == b.kernel;
    if (one.kind == Kind::miscounted && a.primitive == b.primitive && a.name == b.name && a.miscount == b.miscount)
      return true;
    if (a.kernel == b.kernel && (a.site == b.site || (one.kind == Kind::unsignalled && !a.closed && !b.closed)))
      return true;
    const auto overlap = [](const std::vector<Blame>& these, const std::vector<Blame>& those) {
      return std::ranges::any_of(these, [&](const Blame& x) {
        return std::ranges::any_of(
            those, [&](const Blame& y) { return x.kernel == y.kernel && boost::icl::intersects(x.blocks, y.blocks); });
      });
    };
    return overlap(one.culprits, other.culprits) || overlap(one.candidates, other.candidates);
  }

  [[nodiscard]] WaitSet victims_of(const Cause& cause) const {
    WaitSet reached(cause.waits.begin(), cause.waits.end());
    for (std::deque<std::size_t> queue(reached.begin(), reached.end()); !queue.empty(); queue.pop_front())
      for (const std::size_t from : boost::make_iterator_range(boost::inv_adjacent_vertices(queue.front(), graph_)))
        if (reached.insert(from).second) queue.push_back(from);
    reached.erase(room_);
    for (const std::size_t wait : cause.waits) reached.erase(wait);
    return reached;
  }

  const Snapshot& snapshot_;
  const Stuck& stuck_;
  std::size_t room_;
  Graph graph_;
  std::vector<std::vector<Stuck::Standing>> standings_;  // by wait and party
  std::vector<Cause> causes_;
  WaitSet explained_;
};

}  // namespace

std::vector<Cause> find_causes(const Snapshot& snapshot, const Stuck& stuck) {
  if (stuck.waits().empty()) return {};
  std::vector<Cause> causes = Walker(snapshot, stuck).walk();
  for (Cause& cause : causes) {
    // Of several silent blocks, some may only be waiting for the others in a way that is not watched.
    if (cause.kind == Kind::runaway && total(cause.candidates) == 1 && snapshot.has_all_waiters)
      std::swap(cause.culprits, cause.candidates);
    if (cause.kind == Kind::divergent_barrier)
      std::ranges::sort(cause.waits, {}, [&](std::size_t wait) {
        return std::pair(snapshot.waits[wait].parties.empty(), snapshot.waits[wait].site);
      });
  }
  return causes;
}

}  // namespace warpdog
