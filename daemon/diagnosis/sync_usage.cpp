#include "daemon/diagnosis/sync_usage.hpp"

#include <deque>
#include <set>

#include "instrumentation/model/sm_resources.hpp"

namespace warpdog {
namespace {

using Ring = std::vector<const Nesting*>;

// Nestings of which each starts at the lock that the one before has taken.
struct Chain {
  Ring links;
  std::set<std::uint64_t> gates;

  [[nodiscard]] Chain with(const Nesting& next) const {
    Chain longer = *this;
    longer.links.push_back(&next);
    if (next.gate.id != 0) longer.gates.insert(next.gate.id);
    return longer;
  }
};

// A shortest ring of nestings that starts with this one. Two that were inside the same gate cannot happen at once, so
// no gate may come twice. A lock is therefore worth reaching again, unless it has been through a part of the same
// gates.
Ring ring_from(const Nesting& first, const std::multimap<std::uint64_t, const Nesting*>& by_outer) {
  constexpr std::size_t most_ways_to_a_lock = 8;  // their number can grow exponentially
  std::map<std::uint64_t, std::vector<std::set<std::uint64_t>>> ways;
  for (std::deque<Chain> queue{Chain().with(first)}; !queue.empty(); queue.pop_front()) {
    const Chain& chain = queue.front();
    for (auto [next, end] = by_outer.equal_range(chain.links.back()->inner.id); next != end; ++next) {
      const Nesting& nesting = *next->second;
      auto& known = ways[nesting.inner.id];
      const auto is_as_good = [&](const std::set<std::uint64_t>& gates) {
        return std::ranges::all_of(
            gates, [&](std::uint64_t gate) { return gate == nesting.gate.id || chain.gates.contains(gate); });
      };
      if (chain.gates.contains(nesting.gate.id) || nesting.inner.id == first.inner.id ||
          known.size() == most_ways_to_a_lock || std::ranges::any_of(known, is_as_good))
        continue;
      const Chain& longer = queue.emplace_back(chain.with(nesting));
      if (nesting.inner.id == first.outer.id) return longer.links;
      known.push_back(longer.gates);
    }
  }
  return {};
}

Finding lock_order(const Ring& ring) {
  LockRing details;
  for (const Nesting* link : ring) details.nestings.push_back(*link);
  return {Kind::lock_order, Certainty::inferred, ring.front()->launch, ring.front()->site, details};
}

// Rings at the same lines are one finding.
void add_lock_orders(const std::vector<Nesting>& nestings, std::vector<Finding>& findings) {
  std::multimap<std::uint64_t, const Nesting*> by_outer;
  for (const Nesting& nesting : nestings) by_outer.emplace(nesting.outer.id, &nesting);
  std::set<std::set<Site>> told;
  for (const Nesting& nesting : nestings) {
    const Ring ring = ring_from(nesting, by_outer);
    std::set<Site> sites;
    for (const Nesting* link : ring) sites.insert(link->site);
    if (!ring.empty() && told.insert(sites).second) findings.push_back(lock_order(ring));
  }
}

std::optional<Finding> too_large(const WaitGraph& graph, const BarrierUse& use, const Device& smallest) {
  const Launch& launch = graph.launches[use.launch];
  const Device& here = graph.view_of(use.launch).device;
  const Occupancy usual = occupancy_bound(here, launch);
  // A grid that fills the device exactly has been sized from it, and would be smaller on a smaller one.
  if (use.members == usual.blocks_on(here)) return std::nullopt;
  Occupancy there = smallest.threads_per_sm == 0 ? usual : SmResources(smallest).occupancy_of(launch);
  if (usual.limited_by == Resource::registers && usual.blocks_per_sm < there.blocks_per_sm) there = usual;
  if (use.members <= std::uint64_t{there.blocks_per_sm} * smallest.sms) return std::nullopt;
  return Finding{Kind::too_large, Certainty::inferred, use.launch, use.site,
                 OversizedGrid{use.members, smallest, there, here.sms != 0 && use.members % here.sms == 0}};
}

}  // namespace

std::vector<Finding> check_sync_usage(const WaitGraph& graph, const SyncUsage& usage,
                                      const std::optional<Device>& smallest) {
  std::vector<Finding> findings;
  add_lock_orders(usage.nestings, findings);
  if (!smallest) return findings;
  std::vector<BarrierUse> largest_first = usage.barriers;
  std::ranges::stable_sort(largest_first, std::greater(), &BarrierUse::members);
  std::set<Site> told;
  for (const BarrierUse& use : largest_first)
    if (const auto finding = too_large(graph, use, *smallest); finding && told.insert(use.site).second)
      findings.push_back(*finding);
  return findings;
}

}  // namespace warpdog
