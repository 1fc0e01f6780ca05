#include "daemon/diagnosis/rules/rules.hpp"

namespace warpdog::rules {
namespace {

Awaited awaited_in(const ThreadState& state, const PolledWord* word) {
  const std::optional<Index> in_memory = word != nullptr ? word->value : std::nullopt;
  Awaited awaited{word != nullptr ? word->memory : std::nullopt, state.seen ? state.seen : in_memory};
  if (state.activity == ThreadActivity::polling_shared) awaited.memory = Memory::shared;
  if (state.is_cached && !in_memory) awaited.oddity = Awaited::Oddity::cached;
  if (!state.wanted || !state.ends_when) return awaited;
  awaited.wanted = state.wanted;
  awaited.ends_when = state.ends_when;
  if (in_memory && state.is_cached && would_end_on(state, *in_memory).value_or(false))
    awaited.oddity = Awaited::Oddity::stale;
  else if (in_memory)
    awaited.seen = in_memory;
  return awaited;
}

}  // namespace

ThreadState typical_of(const std::vector<const Lanes*>& pollers) {
  const auto placed =
      std::ranges::find_if(pollers, [](const Lanes* poller) { return poller->state.address.has_value(); });
  ThreadState state = (placed != pollers.end() ? *placed : pollers.front())->state;
  std::map<Index, std::size_t> votes;
  for (const Lanes* poller : pollers)
    if (poller->state.address == state.address && poller->state.seen) ++votes[*poller->state.seen];
  if (!votes.empty())
    state.seen = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  return state;
}

std::optional<Party> SampledLaunch::holder_of(const ThreadState& state) const {
  const PolledWord* word = word_of(state);
  if (word == nullptr || !word->last_write || !word->last_write->took_a_lock || !word->last_write->writer)
    return std::nullopt;
  return party_of(*word->last_write->writer, first_of_view);
}

Wait SampledLaunch::wait_at(const ThreadState& state, WaitKind kind, std::optional<Address> address) const {
  Wait wait{.launch = index, .target = {kind, "", address}, .where = sample.locations[state.location]};
  if (polls_a_word(state.activity)) wait.awaited = awaited_in(state, word_of(state));
  if (const PolledWord* word = word_of(state)) {
    if (!word->name.empty()) wait.target = {kind, word->name};
    wait.last_write = word->last_write;
    if (wait.last_write && wait.last_write->writer) wait.last_write->writer->launch += first_of_view;
  }
  return wait;
}

Wait one_loop(const SampledLaunch& sampled) {
  Wait loop{.launch = sampled.index, .target = {WaitKind::loop}};
  std::map<std::size_t, std::size_t> votes;
  for (const BlockSample& block : sampled.sample.blocks) {
    for (const Lanes& group : block.groups) {
      loop.waiters.push_back(group.who);
      ++votes[group.state.location];
    }
  }
  const auto most = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  loop.where = sampled.sample.locations[most->first];
  return loop;
}

Party party_of(const Actor& actor, std::size_t first_of_view, Party::Role role) {
  if (!actor.thread) return {first_of_view + actor.launch, only(actor.block), role};
  return {first_of_view + actor.launch, only(actor.block), role, Party::Acts::by_these_threads, only(*actor.thread)};
}

Ranges live_threads(const BlockSample& block) {
  Ranges threads;
  for (const Lanes& group : block.groups) threads += threads_of(group.who);
  return threads;
}

Ranges threads_apart_from(const BlockSample& block, ThreadActivity activity) {
  Ranges threads;
  for (const Lanes& group : block.groups)
    if (group.state.activity != activity) threads += threads_of(group.who);
  return threads;
}

}  // namespace warpdog::rules
