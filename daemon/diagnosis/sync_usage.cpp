#include "daemon/diagnosis/sync_usage.hpp"

#include <deque>
#include <set>

#include "instrumentation/model/sm_resources.hpp"

namespace warpdog {
namespace {

using Ring = std::vector<const Nesting*>;

// A shortest ring of nestings that starts with this one. Two that were inside the same gate cannot happen at once.
Ring ring_from(const Nesting& first, const std::multimap<std::uint64_t, const Nesting*>& by_outer) {
  std::map<std::uint64_t, const Nesting*> reached_by{{first.inner.id, &first}};
  for (std::deque<std::uint64_t> queue{first.inner.id}; !queue.empty() && !reached_by.contains(first.outer.id);
       queue.pop_front())
    for (auto [next, end] = by_outer.equal_range(queue.front()); next != end; ++next)
      if (const Nesting& nesting = *next->second; (first.gate.id == 0 || nesting.gate.id != first.gate.id) &&
                                                  reached_by.try_emplace(nesting.inner.id, &nesting).second)
        queue.push_back(nesting.inner.id);
  if (!reached_by.contains(first.outer.id)) return {};
  Ring ring{reached_by[first.outer.id]};
  while (ring.front() != &first) ring.insert(ring.begin(), reached_by[ring.front()->outer.id]);
  return ring;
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
  if (use.members == std::uint64_t{usual.blocks_per_sm} * here.sms) return std::nullopt;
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
