#include "daemon/diagnosis/warnings.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "instrumentation/room.hpp"

namespace warpdog {
namespace {

using fmt::format;
using Ring = std::vector<const Nesting*>;

Finding warning(Kind kind, const std::string& kernel, const Site& site) {
  return {
      .kind = kind, .warning = true, .kernel = kernel.empty() ? "unknown" : kernel, .site = site, .evidence = "board"};
}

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
  const Nesting& first = *ring.front();
  Finding finding = warning(Kind::lock_order, first.kernel, first.site);
  finding.summary =
      ring.size() == 2 ? format(R"(mutexes "{}" and "{}" are taken in both orders)", first.outer.name, first.inner.name)
                       : format(R"(mutex "{}" and {} others are taken in a ring)", first.outer.name, ring.size() - 1);
  finding.basis = "this run passed, but if these overlap, each holds what the next one wants";
  finding.advice = "take the locks in one order everywhere";
  for (const Nesting* link : ring)
    finding.chain.push_back(
        {format(R"(block {} took "{}" while it held "{}"{})", link->block, link->inner.name, link->outer.name,
                link->outer_site.file.empty() ? "" : ", from " + site_text(link->outer_site)),
         link->site});
  return finding;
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

std::optional<Finding> too_large(const Gathering& gathering, const Device& here, const Device& smallest) {
  const Kernel& kernel = gathering.kernel;
  const Occupancy usual = occupancy_bound(here, kernel);
  // A grid that fills the device exactly has been sized from it, and would be smaller on a smaller one.
  if (gathering.members == std::uint64_t{usual.blocks_per_sm} * here.sms) return std::nullopt;
  Occupancy there = smallest.threads_per_sm == 0 ? usual : Room(smallest).occupancy_of(kernel);
  if (usual.limited_by == "registers" && usual.blocks_per_sm < there.blocks_per_sm) there = usual;
  if (gathering.members <= std::uint64_t{there.blocks_per_sm} * smallest.sms) return std::nullopt;

  Finding finding = warning(Kind::too_large, kernel.name, gathering.site);
  std::tie(finding.grid, finding.block) = std::tie(kernel.grid, kernel.block);
  const std::string gpu = smallest.name.empty() ? "the smallest GPU to support" : "the " + smallest.name;
  finding.summary = there.blocks_per_sm == 0
                        ? format("no SM of {} has room for a block of this launch", gpu)
                        : format("this launch needs {} SMs, and {} has {}",
                                 (gathering.members - 1) / there.blocks_per_sm + 1, gpu, smallest.sms);
  finding.basis = format("{} blocks meet at this barrier, and an SM holds {} of them, limited by {}", gathering.members,
                         there.blocks_per_sm, there.limited_by);
  finding.advice = "size the grid with warpdog::occupancy_of, or use for_each_block";
  if (here.sms != 0 && gathering.members % here.sms == 0)
    finding.advice += "; if it already follows the number of SMs, suppress this";
  return finding;
}

}  // namespace

std::vector<Finding> warn_of(const Habits& habits, const std::optional<Device>& smallest) {
  std::vector<Finding> findings;
  add_lock_orders(habits.nestings, findings);
  if (!smallest) return findings;
  std::vector<Gathering> largest_first = habits.gatherings;
  std::ranges::stable_sort(largest_first, std::greater(), &Gathering::members);
  std::set<Site> told;
  for (const Gathering& gathering : largest_first)
    if (const auto finding = too_large(gathering, habits.device, *smallest);
        finding && told.insert(gathering.site).second)
      findings.push_back(*finding);
  return findings;
}

}  // namespace warpdog
