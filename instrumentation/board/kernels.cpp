#include "instrumentation/board/kernels.hpp"

#include <fmt/core.h>

#include <warpdog/layout/names.hpp>

#include <warpdog/layout/access.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::board {
namespace {

namespace record = layout::ledger;

int alive_in(word entry) { return static_cast<std::int16_t>(record::alive::get(entry)); }

// The blocks that a ledger has records of, by the number of launches that have got past them, modulo 2^16.
std::map<std::uint16_t, Ranges> by_launches(const Copy& ledger, Index blocks) {
  std::map<std::uint16_t, Ranges> groups;
  Ranges untouched = span(0, blocks);
  std::map<Index, Index> ended{{0, 0}};  // launches whose grid ends at or before a block
  const auto add = [&](Interval interval, Index starts) {
    groups[static_cast<std::uint16_t>(starts + std::prev(ended.upper_bound(interval.lower()))->second)] += interval;
  };
  ledger.for_each_run(record::records, blocks, [&](Interval interval, word entry) {
    untouched -= interval;
    const Index starts = (static_cast<Index>(entry) - static_cast<Index>(alive_in(entry))) >> 16;
    if (record::ends::get(entry) == 0) return add(interval, starts);
    for (Index block = interval.lower(); block < interval.upper() && ended.size() < layout::max_runs; ++block) {
      const Index before = ended.rbegin()->second;
      ended[block] = before + record::ends::get(entry);
      add({block, block + 1}, starts);
    }
  });
  for (const Interval& interval : untouched) add(interval, 0);
  return groups;
}

// False if the records do not fit one launch in which all of `waiting` have started.
bool read_states(const Copy& ledger, const Ranges& waiting, Kernel& kernel) {
  const Index recorded = std::min(kernel.grid.size(), ledger.size - record::records);
  const Ranges witnesses = waiting & span(0, recorded);
  if (witnesses.empty()) return true;
  auto groups = by_launches(ledger, recorded);
  const auto started =
      std::ranges::find_if(groups, [&](const auto& group) { return boost::icl::contains(group.second, witnesses); });
  if (started == groups.end()) return false;
  const Ranges& behind = groups[static_cast<std::uint16_t>(started->first - 1)];
  if (groups.size() != 2) return false;

  Ranges occupied;
  ledger.for_each_run(record::records, recorded, [&](Interval interval, word entry) {
    if (alive_in(entry) != 0) occupied += interval;
  });
  kernel.exited = started->second - occupied - waiting;
  kernel.not_started = behind - occupied;
  for_each_in(live_blocks(ledger), started->second,
              [&](Index block, Index threads) { kernel.running[block] = {threads}; });
  return true;
}

}  // namespace

std::map<Index, Index> live_blocks(const Copy& ledger) {
  // More than any device holds. It bounds the work that a damaged ledger can cause.
  constexpr std::size_t most = 65'536;
  std::map<Index, Index> blocks;
  ledger.for_each_run(record::records, ledger.size, [&](Interval interval, word entry) {
    if (alive_in(entry) <= 0) return;
    for (Index block = interval.lower(); block < interval.upper() && blocks.size() < most; ++block)
      blocks.emplace_hint(blocks.end(), block, static_cast<Index>(alive_in(entry)));
  });
  return blocks;
}

Kernel known_kernel(const layout::board& board, std::size_t index) {
  if (index == 0) return {};
  const layout::kernel entry = board.kernels[index];
  return {.name = layout::demangled(layout::read_text(entry.name)),
          .occupancy = Occupancy{entry.blocks_per_sm, name_of(entry.limited_by)}};
}

Kernels::Kernels(const Evidence& evidence, Snapshot& into) : evidence_(evidence), snapshot_(into) {
  std::map<LaunchId, std::vector<const Answer*>> launches;
  std::map<Index, int> users;
  for (const Answer& waiter : evidence.waiters) launches[waiter.launch].push_back(&waiter);
  for (const auto& [launch, waiters] : launches) ++users[launch.watch];
  for (const auto& [launch, waiters] : launches) add_current(launch, waiters, users[launch.watch] == 1);
}

void Kernels::add_current(LaunchId launch, const std::vector<const Answer*>& waiters, bool has_watch_to_itself) {
  const Answer& first = *waiters.front();
  Kernel kernel = known_kernel(evidence_.board, first.kernel_entry);
  std::tie(kernel.grid, kernel.block, kernel.shared_bytes, kernel.handle) =
      std::tie(first.grid, first.block, first.dynamic_shared, launch.watch);
  for (const Answer* waiter : waiters)
    if (kernel.name.empty() && waiter->type == layout::kind::block_barrier)
      kernel.name = layout::read_string(evidence_.board, waiter->name);

  Ranges waiting;
  for (const Answer* waiter : waiters) waiting += waiter->waiter.block;
  const Copy* records = ledger(launch.watch);
  // A watch without records is that of checked __syncthreads(), which any number of kernels share.
  if (records != nullptr && records->size > record::records) {
    if (!has_watch_to_itself || !read_states(*records, waiting, kernel))
      snapshot_.notes.emplace_back("a watch is in use by two kernels at once, so the state of their blocks is unknown");
    else if (records->size - record::records < kernel.grid.size())
      snapshot_.notes.push_back(fmt::format("the watch records {} of {} blocks; the state of the others is unknown",
                                            records->size - record::records, kernel.grid.size()));
  }
  for (auto& [block, resident] : kernel.running)
    if (const auto silent = evidence_.silent.find({launch.watch, block}); silent != evidence_.silent.end())
      resident.silent = silent->second;
  current_[launch] = snapshot_.kernels.size();
  snapshot_.kernels.push_back(std::move(kernel));
}

const Copy* Kernels::ledger(Index watch) const {
  const auto found = evidence_.copies.find({watch, 0});
  return found != evidence_.copies.end() && evidence_.objects.at(watch).type == layout::kind::watch ? &found->second
                                                                                                    : nullptr;
}

// For a holder that is not of a launch with waiters.
bool Kernels::has_left(word actor) const {
  const LaunchId launch = LaunchId::of(actor);
  const Index block = layout::actor::block::get(actor);
  // An owner outlives its kernels.
  if (!evidence_.objects.contains(launch.watch) || evidence_.objects.at(launch.watch).type != layout::kind::watch)
    return true;
  const Copy* records = ledger(launch.watch);
  if (records == nullptr || record::records + block >= records->size) return false;
  if (alive_in(records->at(record::records + block)) == 0) return true;
  // The threads in its place are those of a later launch, if that launch is seen to have the watch to itself.
  const auto successor = current_.lower_bound({launch.watch, 0});
  if (successor == current_.end() || successor->first.watch != launch.watch) return false;
  const Kernel& later = at(successor->second);
  const auto resident = later.running.find(block);
  return resident != later.running.end() && resident->second.threads <= later.block.size() &&
         std::ranges::any_of(evidence_.waiters, [&](const Answer& waiter) {
           return waiter.launch == successor->first && waiter.waiter.block == block;
         });
}

std::size_t Kernels::other(LaunchId launch, Kernel::Relation relation) {
  const auto [entry, is_new] = others_.try_emplace({launch, relation}, snapshot_.kernels.size());
  if (is_new) snapshot_.kernels.push_back({.relation = relation, .handle = launch.watch});
  return entry->second;
}

Party Kernels::holder(word actor, Party::Role role) {
  const LaunchId launch = LaunchId::of(actor);
  const Index block = layout::actor::block::get(actor), thread = layout::actor::thread::get(actor);
  Party party{.blocks = only(block), .role = role};
  if (thread != layout::actor::whole_block) {
    party.acts = Party::Acts::by_these_threads;
    party.threads = only(thread - 1);
  }

  // The replays of a graph share an id, so a holder that has not started is of an earlier one.
  const auto current = current_.find(launch);
  if (current != current_.end() && !contains(at(current->second).not_started, block)) {
    party.kernel = current->second;
  } else if (current != current_.end() || has_left(actor)) {
    party.kernel = other(launch, Kernel::Relation::earlier);
    snapshot_.kernels[party.kernel].exited += block;
  } else {
    party.kernel = other(launch, Kernel::Relation::current);
    if (const auto silent = evidence_.silent.find({launch.watch, block}); silent != evidence_.silent.end())
      snapshot_.kernels[party.kernel].running[block] = {1, silent->second};
  }
  return party;
}

Party Kernels::returned_logical_block(std::size_t kernel, Index block) {
  const std::size_t logical = other({static_cast<Index>(at(kernel).handle), 0}, Kernel::Relation::logical);
  snapshot_.kernels[logical].name = at(kernel).name;
  snapshot_.kernels[logical].exited += block;
  return {logical, only(block)};
}

}  // namespace warpdog::board
