#include "daemon/diagnosis/rules/rules.hpp"

namespace warpdog::rules {

std::optional<Party> SampledLaunch::holder_of(const ThreadState& state) const {
  const PolledWord* word = word_of(state);
  if (word == nullptr || !word->last_write || !word->last_write->took_a_lock || !word->last_write->writer)
    return std::nullopt;
  return party_of(*word->last_write->writer, first_of_view);
}

Wait SampledLaunch::wait_at(const ThreadState& state, WaitKind kind, std::optional<Address> address) const {
  Wait wait{.launch = index, .target = {kind, "", address}, .where = sample.locations[state.location]};
  if (const PolledWord* word = word_of(state)) {
    wait.target = {kind, word->name};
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

Ranges threads_apart_from(const BlockSample& block, ThreadActivity activity) {
  Ranges threads;
  for (const Lanes& group : block.groups)
    if (group.state.activity != activity) threads += threads_of(group.who);
  return threads;
}

}  // namespace warpdog::rules
