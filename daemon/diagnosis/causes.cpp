#include "daemon/diagnosis/causes.hpp"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <deque>

namespace warpdog {
namespace {

using Edges = boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS>;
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
      return other.launch == blame.launch && other.state == blame.state && other.threads == blame.threads;
    });
    if (same != blames.end())
      same->blocks += blame.blocks;
    else if (!blame.blocks.empty())
      blames.push_back(blame);
  }
}

Blame blame_of(const Party& party, Ranges blocks, BlockState state) {
  return {party.launch, std::move(blocks), state, party.threads};
}

// The vertices are the waits, then the room on each view's device, then the host's threads. An edge leads from a vertex
// to what holds it up.
class Walker {
 public:
  Walker(const WaitGraph& graph, const Stuck& stuck)
      : graph_(graph),
        stuck_(stuck),
        first_room_(graph.waits.size()),
        first_host_thread_(first_room_ + graph.views.size()),
        edges_(first_host_thread_ + graph.host_threads.size()),
        standings_(graph.waits.size()) {
    for (const std::size_t wait : stuck.waits()) {
      boost::add_edge(room_of(wait), wait, edges_);
      for (std::size_t thread = 0; thread < graph.host_threads.size(); ++thread)
        if (graph.host_threads[thread].process == graph.view_of(at(wait).launch).id.process)
          boost::add_edge(first_host_thread_ + thread, wait, edges_);
      for (const Party& party : at(wait).parties) {
        const Stuck::Standing& standing = standings_[wait].emplace_back(stuck.standing(party));
        if (party.role == Role::done || at(wait).divergence) continue;
        for (const std::size_t holder : standing.holders) boost::add_edge(wait, holder, edges_);
        if (!standing.not_started.empty()) boost::add_edge(wait, room_of(wait), edges_);
      }
    }
  }

  std::vector<Cause> walk() {
    for (const std::size_t wait : stuck_.waits()) find_defaulters(wait);
    for (const std::vector<std::size_t>& component : sinks()) find_cause_within(component);
    for (Cause& cause : causes_) find_victims(cause);
    return causes_;
  }

 private:
  [[nodiscard]] const Wait& at(std::size_t wait) const { return graph_.waits[wait]; }
  [[nodiscard]] std::size_t room_of(std::size_t wait) const {
    return first_room_ + graph_.view_indices[at(wait).launch];
  }

  // The blocks of these waits' parties that have this role and stand this way.
  [[nodiscard]] std::vector<Blame> who(const std::vector<std::size_t>& waits, Role role, Part part,
                                       BlockState state) const {
    std::vector<Blame> blames;
    for (const std::size_t wait : waits)
      for (std::size_t i = 0; i < standings_[wait].size(); ++i)
        if (const Party& party = at(wait).parties[i]; party.role == role)
          add(blames, {blame_of(party, standings_[wait][i].*part, state)});
    return blames;
  }

  // A sample tells which threads have strayed. At a checked barrier, the hardware has let them all through alike.
  [[nodiscard]] Cause divergence_at(std::size_t index) const {
    const Wait& wait = at(index);
    Cause cause{Kind::divergent_barrier, {index}};
    if (wait.target.kind == WaitKind::checked_barrier)
      cause.culprits = {{wait.launch, blocks_of(wait.waiters), BlockState::diverged}};
    for (const Party& party : wait.parties)
      (party.role == Role::owes ? cause.culprits : cause.candidates)
          .push_back(blame_of(party, party.blocks, BlockState::diverged));
    return cause;
  }

  [[nodiscard]] std::vector<Blame> runners_in(const Wait& loop) const {
    Ranges threads;
    for (const Waiter& runner : loop.waiters) threads += threads_of(runner);
    if (count(threads) == graph_.launches[loop.launch].block.size()) threads.clear();
    return {{loop.launch, blocks_of(loop.waiters), BlockState::running, threads}};
  }

  [[nodiscard]] Cause after_exits(std::size_t wait, std::vector<Blame> exited) const {
    const Blame waiters{at(wait).launch, blocks_of(at(wait).waiters), BlockState::waiting};
    switch (at(wait).odd_side) {
      case OddSide::returned: break;
      case OddSide::waiting: return {Kind::miscounted, {wait}, {waiters}};
      case OddSide::either: exited.push_back(waiters); return {Kind::miscounted, {wait}, {}, std::move(exited)};
    }
    return {Kind::exited_early, {wait}, std::move(exited)};
  }

  // A party that owes a signal and has gone, or fallen silent, is a root cause whatever else is wrong.
  void find_defaulters(std::size_t wait) {
    if (at(wait).divergence) return report(divergence_at(wait));
    if (at(wait).target.kind == WaitKind::loop) return report({Kind::runaway, {wait}, runners_in(at(wait))});
    if (auto exited = who({wait}, Role::owes, &Stuck::Standing::exited, BlockState::exited); !exited.empty())
      report(after_exits(wait, std::move(exited)));
    if (auto silent = who({wait}, Role::owes, &Stuck::Standing::silent, BlockState::running); !silent.empty())
      report({Kind::runaway, {wait}, {}, std::move(silent)});
    if (auto unknown = who({wait}, Role::owes, &Stuck::Standing::unknown, BlockState::unknown); !unknown.empty())
      report({Kind::unsignalled, {wait}, {}, std::move(unknown)});
  }

  // The sets of waits that hold each other up, and that nothing else does.
  [[nodiscard]] std::vector<std::vector<std::size_t>> sinks() const {
    std::vector<std::size_t> component_of(boost::num_vertices(edges_));
    std::vector<std::vector<std::size_t>> components(boost::strong_components(edges_, component_of.data()));
    for (const std::size_t wait : stuck_.waits()) components[component_of[wait]].push_back(wait);
    for (const auto& edge : boost::make_iterator_range(boost::edges(edges_)))
      if (const std::size_t from = component_of[boost::source(edge, edges_)];
          from != component_of[boost::target(edge, edges_)])
        components[from].clear();
    std::erase_if(components, [](const auto& component) { return component.empty(); });
    return components;
  }

  void find_cause_within(std::vector<std::size_t> component) {
    // Those who wait for many, as a master for its workers, are nearer the root than those who wait for them.
    std::ranges::stable_sort(component, std::greater(), [&](std::size_t wait) { return awaited_by(wait); });
    const Wait& root = at(component.front());
    const Launch& launch = graph_.launches[root.launch];

    std::vector<std::size_t> crowded;
    std::ranges::copy_if(component, std::back_inserter(crowded), [&](std::size_t wait) { return lacks_room(wait); });
    std::stable_partition(crowded.begin(), crowded.end(), [&](std::size_t wait) { return is_owed_by_unstarted(wait); });
    for (const std::size_t wait : crowded) {
      const std::size_t of = launch_without_room(wait);
      Cause cause{Kind::never_scheduled, {wait}};
      const bool may_await_the_host = at(wait).target.kind == WaitKind::wait_until && at(wait).parties.empty();
      (may_await_the_host ? cause.candidates : cause.culprits)
          .push_back({of, graph_.launches[of].not_started, BlockState::not_started});
      report(cause);
    }
    const auto is_explained = [&](std::size_t wait) { return explained_.contains(wait); };
    if (std::ranges::any_of(component, is_explained)) return;

    std::vector<Blame> suspects = who(component, Role::may, &Stuck::Standing::silent, BlockState::running);
    if (!suspects.empty() && root.closed) return report({Kind::runaway, component, {}, suspects});
    add(suspects, who(component, Role::may, &Stuck::Standing::exited, BlockState::exited));
    add(suspects, who(component, Role::may, &Stuck::Standing::not_started, BlockState::not_started));
    if (const auto unknown = who(component, Role::may, &Stuck::Standing::unknown, BlockState::unknown);
        !unknown.empty()) {
      add(suspects, unknown);
      return report({Kind::unsignalled, component, {}, suspects});
    }
    if (suspects.empty()) {
      if (auto cycle = cycle_from(component.front())) return report(*cycle);
      if (root.miscount) return report({Kind::miscounted, component});
    }
    if (root.parties.empty() && !root.knows_signallers) {
      const Stuck::Standing own = stuck_.standing({root.launch, span(0, launch.grid.size())});
      add(suspects, {{root.launch, own.silent, BlockState::running}});
    }
    const bool skipped_its_count = !suspects.empty() && root.closed && root.target.kind != WaitKind::wait_until;
    report({skipped_its_count ? Kind::exited_early : Kind::unsignalled, component, {}, suspects});
  }

  [[nodiscard]] std::size_t awaited_by(std::size_t wait) const {
    std::size_t blocks = 0;
    for (const Party& party : at(wait).parties) blocks += count(party.blocks);
    return blocks;
  }

  [[nodiscard]] bool is_owed_by_unstarted(std::size_t wait) const {
    return !who({wait}, Role::owes, &Stuck::Standing::not_started, BlockState::not_started).empty();
  }

  // That of the unstarted blocks which a wait wants, which need not be its own.
  [[nodiscard]] std::size_t launch_without_room(std::size_t wait) const {
    for (std::size_t i = 0; i < standings_[wait].size(); ++i)
      if (at(wait).parties[i].role != Role::done && !standings_[wait][i].not_started.empty())
        return at(wait).parties[i].launch;
    return at(wait).launch;
  }

  [[nodiscard]] bool lacks_room(std::size_t wait) const {
    const Launch& launch = graph_.launches[launch_without_room(wait)];
    const bool awaits_room = boost::edge(wait, room_of(wait), edges_).second;
    if (at(wait).target.kind != WaitKind::wait_until && at(wait).closed) return awaits_room;
    if (awaits_room && is_owed_by_unstarted(wait)) return true;
    // Once any thread has returned, the signal may as well have been lost with it.
    const bool nobody_has_left = launch.exited.empty() && std::ranges::all_of(launch.running, [&](const auto& block) {
                                   return block.second.threads == launch.block.size();
                                 });
    const bool anybody_may_signal = at(wait).parties.empty() && !at(wait).knows_signallers;
    return nobody_has_left && (awaits_room || (anybody_may_signal && !launch.not_started.empty()));
  }

  // A shortest way from this wait back to itself. Waiting for others in the same wait, as at a latch, is none.
  [[nodiscard]] std::optional<Cause> cycle_from(std::size_t start) const {
    std::map<std::size_t, std::size_t> came_from;
    for (std::deque<std::size_t> queue{start}; !queue.empty() && !came_from.contains(start); queue.pop_front()) {
      const std::size_t from = queue.front();
      for (const std::size_t to : boost::make_iterator_range(boost::adjacent_vertices(from, edges_)))
        if (to < first_room_ && !link(from, to).blocks.empty() && came_from.try_emplace(to, from).second)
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
    const bool all_are_in = who(cycle.waits, Role::owes, &Stuck::Standing::free, BlockState::running).empty();
    if (std::ranges::all_of(cycle.waits, [&](std::size_t wait) { return at(wait).is_lock; })) {
      cycle.culprits = who(cycle.waits, Role::owes, &Stuck::Standing::held, BlockState::waiting);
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
        return blame_of(party, standings_[from][i].held & blocks_of(at(to).waiters), BlockState::waiting);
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
    const Wait &a = at(one.waits.front()), &b = at(other.waits.front());
    if (one.kind != other.kind || graph_.view_indices[a.launch] != graph_.view_indices[b.launch]) return false;
    if (one.kind == Kind::divergent_barrier) return a.launch == b.launch && a.divergence->key == b.divergence->key;
    if (a.target.kind == WaitKind::loop && b.target.kind == WaitKind::loop) return a.launch == b.launch;
    if (one.kind == Kind::miscounted && a.target == b.target && a.miscount == b.miscount) return true;
    if (a.launch == b.launch &&
        (a.where.site == b.where.site || (one.kind == Kind::unsignalled && !a.closed && !b.closed)))
      return true;
    const auto overlap = [](const std::vector<Blame>& these, const std::vector<Blame>& those) {
      return std::ranges::any_of(these, [&](const Blame& x) {
        return std::ranges::any_of(
            those, [&](const Blame& y) { return x.launch == y.launch && boost::icl::intersects(x.blocks, y.blocks); });
      });
    };
    return overlap(one.culprits, other.culprits) || overlap(one.candidates, other.candidates);
  }

  void find_victims(Cause& cause) const {
    std::set<std::size_t> reached(cause.waits.begin(), cause.waits.end());
    for (std::deque<std::size_t> queue(reached.begin(), reached.end()); !queue.empty(); queue.pop_front())
      for (const std::size_t from : boost::make_iterator_range(boost::inv_adjacent_vertices(queue.front(), edges_)))
        if (reached.insert(from).second) queue.push_back(from);
    for (const std::size_t wait : cause.waits) reached.erase(wait);
    for (const std::size_t vertex : reached) {
      if (vertex < first_room_) cause.victims.insert(vertex);
      if (vertex >= first_host_thread_) cause.blocked_host_threads.push_back(vertex - first_host_thread_);
    }
  }

  const WaitGraph& graph_;
  const Stuck& stuck_;
  std::size_t first_room_, first_host_thread_;
  Edges edges_;
  std::vector<std::vector<Stuck::Standing>> standings_;  // by wait and party
  std::vector<Cause> causes_;
  WaitSet explained_;
};

}  // namespace

std::vector<Cause> find_causes(const WaitGraph& graph, const Stuck& stuck) {
  if (stuck.waits().empty()) return {};
  std::vector<Cause> causes = Walker(graph, stuck).walk();
  for (Cause& cause : causes) {
    // Of several silent blocks, some may only be waiting for the others in a way that is not watched.
    if (cause.kind == Kind::runaway && total(cause.candidates) == 1 &&
        !graph.view_of(graph.waits[cause.waits.front()].launch).has(Gap::Kind::waiters_unlisted))
      std::swap(cause.culprits, cause.candidates);
    if (cause.kind == Kind::divergent_barrier)
      std::ranges::sort(cause.waits, {}, [&](std::size_t wait) {
        return std::pair(graph.waits[wait].parties.empty(), graph.waits[wait].where.site);
      });
  }
  return causes;
}

}  // namespace warpdog
