#include "instrumentation/board/copies.hpp"

#include <algorithm>
#include <set>

#include <warpdog/layout/access.hpp>
#include <warpdog/layout/objects.hpp>

#include "instrumentation/board/primitives.hpp"

namespace warpdog::board {
namespace {

using layout::kind;

// The words of a primitive that say whom this waiter waits for.
word size_for(const Answer& waiter, const layout::object& object) {
  const word members = std::min(waiter.peers.count, object.parameter);
  switch (object.type) {
    case kind::grid_barrier:
    case kind::resident_grid: return layout::barrier::paths(object.parameter) + layout::barrier::path::slots * members;
    case kind::latch: return word{layout::table} + waiter.grid.size();
    case kind::turnstile: return layout::table + 2 * word{waiter.peers.count};
    default: return object.stride;
  }
}

}  // namespace

std::vector<Request> plan_copies(std::span<const Answer> waiters, const Directory& objects, const Copies& earlier) {
  struct Want {
    word size = 0;
    word since = ~word{0};  // the order of copying: zero for ledgers, and otherwise when the first waiter came
  };
  std::map<PrimitiveId, Want> wants;
  const auto want = [&](PrimitiveId element, word size, word since) {
    Want& entry = wants[element];
    entry = {std::max(entry.size, size), std::min(entry.since, since)};
  };
  const auto want_ledger = [&](Index watch, word blocks) {
    if (objects.contains(watch) && objects.at(watch).type == kind::watch)
      want({watch, 0}, layout::ledger::records + blocks, 0);
  };

  bool needs_rosters = false;
  for (const Answer& waiter : waiters) {
    want_ledger(waiter.launch.watch, waiter.grid.size());
    if (waiter.element) want(*waiter.element, size_for(waiter, objects.at(waiter.element->object)), waiter.since | 1);
    needs_rosters =
        needs_rosters || (waiter.type == kind::turnstile && waiter.peers.first > layout::turnstile::workers);
  }
  for (const auto& [element, copy] : earlier)
    if (wants.contains(element))
      for (const word holder : actors_in(objects.at(element.object), copy))
        want_ledger(LaunchKey::of(holder).watch, layout::actor::block::wide(holder) + 1);
  constexpr Index most_rosters_of_an_array = 16;
  for (const auto& [index, object] : objects)
    if (needs_rosters && object.type == kind::resident_grid)
      for (Index i = 0; i < std::min(object.count, most_rosters_of_an_array); ++i)
        want({index, i}, layout::barrier::paths(object.parameter), 1);

  std::vector<Request> requests;
  requests.reserve(wants.size());
  for (const auto& [element, entry] : wants)
    requests.push_back({element, static_cast<Index>(std::min<word>(entry.size, objects.at(element.object).stride))});
  std::ranges::stable_sort(requests, {}, [&](const Request& request) { return wants[request.element].since; });
  requests.resize(std::min<std::size_t>(requests.size(), layout::max_items));
  return requests;
}

void write_requests(layout::board& board, std::span<const Request> requests, const Directory& objects) {
  layout::item* item = board.copies;
  for (const auto& [element, size] : requests)
    *item++ = {layout::position::index::put(element.object) |
                   layout::position::offset::put(word{element.element} * objects.at(element.object).stride),
               size};
}

Copies read_copies(const layout::board& board, std::span<const Request> requests) {
  const word sent = layout::read(board.run_count);
  Copies copies;
  std::optional<PrimitiveId> last;
  for (const layout::run run : std::span(board.runs, std::min<word>(sent, layout::max_runs))) {
    const Index item = layout::position::index::get(run.position);
    const word offset = layout::position::offset::wide(run.position);
    if (item >= requests.size() || offset >= requests[item].size) continue;
    last = requests[item].element;
    Copy& copy = copies[*last];
    copy.size = requests[item].size;
    copy.runs[static_cast<Index>(offset)] = run.value;
  }
  if (last && sent > layout::max_runs) copies.erase(*last);
  std::erase_if(copies, [](const auto& entry) { return !entry.second.runs.contains(0); });
  // Each piece of a copy starts a run of its own.
  for (auto& [element, copy] : copies)
    for (auto run = std::next(copy.runs.begin()); run != copy.runs.end();)
      run = run->second == std::prev(run)->second ? copy.runs.erase(run) : std::next(run);
  return copies;
}

}  // namespace warpdog::board
