#include "daemon/diagnosis/stuck.hpp"

#include <algorithm>
#include <bitset>

#include "instrumentation/model/sm_resources.hpp"

namespace warpdog {
namespace {

using Threads = std::bitset<most_threads_in_a_block>;

Threads mask_of(const Waiter& waiter) {
  return waiter.whole_block ? Threads().set() : Threads(waiter.lanes) << std::size_t{waiter.warp} * warp_size;
}

Threads mask_of(const Ranges& threads) {
  Threads mask;
  for (const Interval& range : threads& span(0, Threads().size()))
    mask |= Threads().set() >> (mask.size() - range.upper() + range.lower()) << range.lower();
  return mask;
}

}  // namespace

Stuck::Stuck(const WaitGraph& graph) : graph_(graph), places_(graph.launches.size()), no_room_(graph.launches.size()) {
  for (std::size_t wait = 0; wait < graph.waits.size(); ++wait)
    for (const Waiter& waiter : graph.waits[wait].waiters)
      places_[graph.waits[wait].launch][waiter.block].push_back({wait, waiter});
  settle({});
}

Stuck Stuck::giving_up_after(Duration timeout) const {
  Stuck inferred = *this;
  inferred.timeout_ = timeout;
  inferred.settle(waits_);
  return inferred;
}

void Stuck::settle(const WaitSet& certain) {
  for (std::size_t wait = 0; wait < graph_.waits.size(); ++wait) waits_.insert(wait);
  for (std::size_t before = 0; std::exchange(before, waits_.size()) != waits_.size();) {
    for (std::size_t launch = 0; launch < no_room_.size(); ++launch)
      no_room_[launch] = !graph_.launches[launch].not_started.empty() && is_full_for(launch);
    std::erase_if(waits_, [&](std::size_t wait) { return !certain.contains(wait) && can_end(graph_.waits[wait]); });
  }
}

// This is where soundness rests. A wait stays stuck only if nobody who could end it is able to act, given that the
// other stuck waits stay so. A proof needs a closed wait, whose parties are all who could end it, and parties that have
// exited, cannot start or are stuck themselves. An inference also counts those as unable who have long been silent.
bool Stuck::can_end(const Wait& wait) const {
  const bool is_inferring = timeout_.has_value();
  // A checked barrier holds its threads for good. In a sample, the sides may only have been caught passing.
  if (wait.divergence) return !wait.closed && !is_inferring;
  // On a GPU, one instant does not even show that a warp is still held by its barrier. Only a comparison proves.
  if (!is_inferring && samples_a_gpu(graph_.view_of(wait.launch).evidence)) return true;

  const bool is_too_young = timeout_ && wait.time && wait.time->still < *timeout_;
  const bool outsider_may_signal = !wait.closed && !has_given_up_on_job(wait.launch);
  if (is_too_young || outsider_may_signal) return true;

  const auto is_wholly_free = [&](const Party& party) { return count(standing(party).free) == count(party.blocks); };
  const auto is_partly_free = [&](const Party& party) { return !standing(party).free.empty(); };
  // Where all are needed, one block that can never act is a proof. Silence is weaker, so it must be everybody's.
  return wait.needs_all && !is_inferring ? std::ranges::all_of(wait.parties, is_wholly_free)
                                         : std::ranges::any_of(wait.parties, is_partly_free);
}

bool Stuck::has_given_up_on_job(std::size_t launch) const {
  const DeviceView& view = graph_.view_of(launch);
  return timeout_ && (view.evidence != Evidence::board || view.silent >= *timeout_);
}

// `block` is null if it is not known to be running.
bool Stuck::has_given_up_on(std::size_t launch, const Resident* block) const {
  const DeviceView& view = graph_.view_of(launch);
  // If waiters are missing from the board, a silent block may be one of them, and wait for somebody who is alive.
  const bool own_silence_counts =
      block != nullptr && view.evidence == Evidence::board && !view.has(Gap::Kind::waiters_unlisted);
  return own_silence_counts ? timeout_ && block->silent >= *timeout_ : has_given_up_on_job(launch);
}

Stuck::Standing Stuck::standing(const Party& party) const {
  const Launch& launch = graph_.launches[party.launch];
  Standing standing{.exited = party.blocks & launch.exited};
  (no_room_[party.launch] || has_given_up_on_job(party.launch) ? standing.not_started : standing.free) =
      party.blocks & launch.not_started;
  Ranges unknown = party.blocks - launch.exited - launch.not_started;
  for_each_in(launch.running, party.blocks, [&](Index block, const Resident& resident) {
    place_block(party, block, &resident, standing);
    unknown -= block;
  });
  for_each_in(places_[party.launch], Ranges(unknown), [&](Index block, const Places& /*waits*/) {
    place_block(party, block, nullptr, standing);
    unknown -= block;
  });
  (has_given_up_on_job(party.launch) ? standing.unknown : standing.free) += unknown;
  return standing;
}

void Stuck::place_block(const Party& party, Index block, const Resident* resident, Standing& standing) const {
  static const Places none;
  const auto found = places_[party.launch].find(block);
  const Places& places = found != places_[party.launch].end() ? found->second : none;
  Threads waiting, stuck;
  for (const auto& [wait, waiter] : places) {
    waiting |= mask_of(waiter);
    if (waits_.contains(wait)) stuck |= mask_of(waiter);
  }
  const bool by_some = party.acts == Party::Acts::by_these_threads;
  const Threads actors = by_some ? mask_of(party.threads) : Threads().set();

  if (by_some && resident != nullptr && waiting.count() >= resident->threads && (waiting & actors).none()) {
    standing.exited += block;
    return;
  }
  // Of threads that may each be the one, all must be stuck. Of those that are all due, one is enough.
  const bool one_is_free = by_some && party.role != Party::Role::owes && (waiting & ~stuck & actors).any();
  const bool held = party.acts == Party::Acts::by_any_thread ? is_frozen(party.launch, block)
                                                             : (stuck & actors).any() && !one_is_free;
  const bool silent = waiting == stuck && has_given_up_on(party.launch, resident);
  if (!held && !silent) {
    standing.free += block;
  } else if (stuck.none()) {
    standing.silent += block;
  } else {
    // The threads of a silent block that are not seen are taken to wait for those that are, at a block barrier.
    standing.held += block;
    for (const auto& [wait, waiter] : places)
      if (waits_.contains(wait) && (!held || (mask_of(waiter) & actors).any())) standing.holders.insert(wait);
  }
}

// Whether every thread that the block has left is stuck.
bool Stuck::is_frozen(std::size_t launch, Index block) const {
  const auto places = places_[launch].find(block);
  if (places == places_[launch].end()) return false;
  Threads stuck;
  for (const auto& [wait, waiter] : places->second)
    if (waits_.contains(wait)) stuck |= mask_of(waiter);
  const Launch& of = graph_.launches[launch];
  const auto resident = of.running.find(block);
  return stuck.count() >= (resident != of.running.end() ? resident->second.threads : of.block.size());
}

// Whether blocks that are stuck for good leave no room for this launch on any SM of its device.
bool Stuck::is_full_for(std::size_t launch) const {
  const Device& device = graph_.view_of(launch).device;
  std::map<Index, SmResources> taken;
  std::map<Index, Index> own;
  Index all_own = 0;
  for (std::size_t other = 0; other < places_.size(); ++other) {
    if (graph_.view_indices[other] != graph_.view_indices[launch]) continue;
    for (const auto& [block, places] : places_[other]) {
      if (!is_frozen(other, block)) continue;
      const Index sm = places.front().waiter.sm;
      taken.try_emplace(sm, device).first->second.take_for_a_block_of(graph_.launches[other]);
      if (other != launch) continue;
      ++own[sm];
      ++all_own;
    }
  }
  const Occupancy bound = occupancy_bound(device, graph_.launches[launch]);
  // Clusters may leave SMs empty.
  if (bound.blocks_in_clusters != 0 && all_own >= bound.blocks_in_clusters) return true;
  const auto full = std::ranges::count_if(taken, [&](const auto& sm) {
    return own[sm.first] >= bound.blocks_per_sm || sm.second.occupancy_of(graph_.launches[launch]).blocks_per_sm == 0;
  });
  return full >= device.sms;
}

}  // namespace warpdog
