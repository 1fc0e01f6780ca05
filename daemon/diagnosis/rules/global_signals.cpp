#include "daemon/diagnosis/rules/global_signals.hpp"

namespace warpdog::rules {
namespace {

using Role = Party::Role;

const BlockSample& block_in(const Launch& launch, Index block) {
  return *std::ranges::lower_bound(launch.sample->blocks, block, {}, &BlockSample::index);
}

// If no block gets to a signal, it is due from those that go past one. A lock may be held by either.
Sources sources_for(const SampledLaunch& sampled, const ThreadState& state) {
  Sources sources = sampled.signallers.of(sampled.index, state);
  if (sources.ending.empty() || state.activity == ThreadActivity::locking)
    std::ranges::copy(sources.skipped, std::back_inserter(sources.ending));
  return sources;
}

// A warp that votes on many words goes round until the last has come. A block that has not started has surely sent
// nothing.
PollGroup as_a_vote(const SampledLaunch& sampled, const Pollers& lanes) {
  PollGroup group{lanes, {.is_complete = true}, false};
  std::set<Source> all;
  for (const Lanes* lane : lanes) {
    const Sources sources = sources_for(sampled, lane->state);
    all.insert(sources.ending.begin(), sources.ending.end());
    group.sources.is_complete &= sources.is_complete;
  }
  std::ranges::copy_if(all, std::back_inserter(group.sources.ending), [&](const Source& source) {
    return boost::icl::contains(sampled.graph.launches[source.launch].not_started, source.signal->blocks);
  });
  group.is_exact = !group.sources.ending.empty();
  if (!group.is_exact) group.sources.ending.assign(all.begin(), all.end());
  return group;
}

// Blocks by their launch, and by the threads of theirs that matter: none if it is any.
using Blocks = std::map<std::pair<std::size_t, Ranges>, Ranges>;

std::size_t blocks_in(const Blocks& all) {
  std::map<std::size_t, Ranges> by_launch;
  for (const auto& [who, blocks] : all) by_launch[who.first] += blocks;
  std::size_t total = 0;
  for (const auto& [launch, blocks] : by_launch) total += count(blocks);
  return total;
}

// Whoever can release a lock without taking it first has it. That may also look so of the threads that one of their own
// block is taking it for, but no two blocks can have it.
void narrow_to_holders(Blocks& due, Blocks& gone, std::size_t own, const Ranges& waiting, bool is_one_lock) {
  Blocks others = due;
  for (auto& [who, blocks] : others)
    if (who.first == own) blocks -= waiting;
  if (blocks_in(others) != 0) gone.clear();
  if (is_one_lock && (blocks_in(others) != 0 || blocks_in(due) > 1)) due = others;
}

void add_parties(std::vector<Party>& parties, const Blocks& all, Role role) {
  for (const auto& [who, blocks] : all)
    if (!blocks.empty())
      parties.push_back({who.first, blocks, role,
                         who.second.empty() ? Party::Acts::by_any_thread : Party::Acts::by_these_threads, who.second});
}

}  // namespace

std::vector<PollGroup> groups_among(const SampledLaunch& sampled, const Pollers& pollers) {
  std::map<std::pair<std::vector<Source>, bool>, PollGroup> alike;
  const auto add = [&](PollGroup group) {
    const auto [entry, is_new] = alike.try_emplace({group.sources.ending, group.is_exact}, group);
    if (!is_new) std::ranges::copy(group.pollers, std::back_inserter(entry->second.pollers));
  };
  std::map<std::pair<Index, Index>, Pollers> by_warp;
  for (const Lanes* poller : pollers) by_warp[{poller->who.block, poller->who.warp}].push_back(poller);
  std::map<std::tuple<std::optional<Address>, std::size_t, std::optional<Index>>, Pollers> by_word;
  for (const auto& [warp, lanes] : by_warp) {
    const ThreadState& first = lanes.front()->state;
    if (first.activity == ThreadActivity::polling && !first.ends_when && first.address != lanes.back()->state.address)
      add(as_a_vote(sampled, lanes));
    else
      for (const Lanes* lane : lanes)
        by_word[{lane->state.address, lane->state.location, lane->state.wanted}].push_back(lane);
  }
  // A lane that has been caught while its registers held something else is taken to be like the others.
  Pollers unplaced;
  for (const auto& [word, same] : by_word) {
    if (std::get<0>(word))
      add({same, sources_for(sampled, typical_of(same))});
    else
      unplaced.insert(unplaced.end(), same.begin(), same.end());
  }
  if (!unplaced.empty())
    add(alike.empty() ? PollGroup{unplaced}
                      : PollGroup{unplaced, alike.begin()->second.sources, alike.begin()->second.is_exact});
  std::vector<PollGroup> groups;
  groups.reserve(alike.size());
  for (auto& [key, group] : alike) groups.push_back(std::move(group));
  return groups;
}

std::vector<Party> parties_to(const SampledLaunch& sampled, const PollGroup& group, const Wait& wait) {
  const bool is_lock = wait.target.kind == WaitKind::spin_lock;
  const ThreadState state = typical_of(group.pollers);
  Ranges waiting;
  for (const Lanes* poller : group.pollers) waiting += poller->who.block;

  Blocks due, gone, unstarted;
  bool knows_the_word = group.is_exact;
  for (const Source& source : group.sources.ending) {
    const Launch& launch = sampled.graph.launches[source.launch];
    const Signal& signal = *source.signal;
    knows_the_word &= signal.words.is_one();
    gone[{source.launch, {}}] += signal.blocks & launch.exited;
    if (!is_lock) unstarted[{source.launch, {}}] += signal.blocks & launch.not_started;
    for_each_in(launch.running, signal.blocks, [&](Index index, const Resident& /*resident*/) {
      // A block that waits for a word which many signal has done its own part.
      if (!is_lock && source.launch == sampled.index && contains(waiting, index) && count(signal.blocks) > 1) return;
      const BlockSample& block = block_in(launch, index);
      if (const Ranges threads = threads_due(source, block, state); !threads.empty())
        due[{source.launch, threads}] += index;
      else if (!boost::icl::intersects(signal.threads, live_threads(block)))
        gone[{source.launch, signal.threads}] += index;
    });
  }
  if (is_lock) narrow_to_holders(due, gone, sampled.index, waiting, knows_the_word);

  Blocks all = due;
  for (const Blocks& more : {gone, unstarted})
    for (const auto& [who, blocks] : more) all[who] += blocks;
  // One who holds some lock of an array need not hold this one.
  const bool is_only_one = (is_lock && !due.empty() ? knows_the_word : group.is_exact) && blocks_in(all) == 1;
  const Awaited::Oddity oddity = wait.awaited.oddity;
  const bool has_come = oddity == Awaited::Oddity::overshot || oddity == Awaited::Oddity::stale;
  const bool may_have_come = oddity == Awaited::Oddity::cached || (!is_lock && !group.sources.resets.empty());
  std::vector<Party> parties;
  add_parties(parties, due, has_come ? Role::done : is_only_one ? Role::owes : Role::may);
  add_parties(parties, gone, has_come ? Role::done : is_only_one && !may_have_come ? Role::owes : Role::may);
  const bool only_unstarted = knows_the_word && blocks_in(all) == blocks_in(unstarted);
  add_parties(parties, unstarted, has_come ? Role::done : only_unstarted ? Role::owes : Role::may);
  return parties;
}

std::vector<DueSignal> signals_due(const Wait& wait, const std::vector<Source>& sources) {
  std::vector<DueSignal> signals;
  for (const Source& source : sources) {
    for (const Party& party : wait.parties) {
      const Ranges blocks = party.blocks & source.signal->blocks;
      const Ranges threads = party.threads.empty() ? source.signal->threads : party.threads & source.signal->threads;
      if (party.launch == source.launch && party.role != Role::done && !blocks.empty() && !threads.empty())
        add_signal(signals, {source.launch, source.where(), blocks, threads});
    }
  }
  if (!signals.empty()) return signals;
  for (const Source& source : sources)
    add_signal(signals, {source.launch, source.where(), source.signal->blocks, source.signal->threads});
  return signals;
}

}  // namespace warpdog::rules
