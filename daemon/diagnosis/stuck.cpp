#include "daemon/diagnosis/stuck.hpp"

#include <algorithm>
#include <bitset>

#include "instrumentation/room.hpp"

namespace warpdog {
namespace {

using Threads = std::bitset<1024>;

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

Stuck::Stuck(const Snapshot& snapshot)
    : snapshot_(snapshot), places_(snapshot.kernels.size()), no_room_(snapshot.kernels.size()) {
  for (std::size_t wait = 0; wait < snapshot.waits.size(); ++wait)
    for (const Waiter& waiter : snapshot.waits[wait].waiters)
      places_[snapshot.waits[wait].kernel][waiter.block].push_back({wait, waiter});
  settle({});
}

Stuck Stuck::giving_up_after(Duration timeout) const {
  Stuck inferred = *this;
  inferred.timeout_ = timeout;
  inferred.settle(waits_);
  return inferred;
}

void Stuck::settle(const WaitSet& certain) {
  for (std::size_t wait = 0; wait < snapshot_.waits.size(); ++wait) waits_.insert(wait);
  for (std::size_t before = 0; std::exchange(before, waits_.size()) != waits_.size();) {
    for (std::size_t kernel = 0; kernel < no_room_.size(); ++kernel)
      no_room_[kernel] = !snapshot_.kernels[kernel].not_started.empty() && is_full_for(snapshot_.kernels[kernel]);
    std::erase_if(waits_, [&](std::size_t wait) { return !certain.contains(wait) && can_end(snapshot_.waits[wait]); });
  }
}

bool Stuck::can_end(const Wait& wait) const {
  if (wait.divergence != 0) return !wait.closed && !timeout_;
  if (timeout_ && std::min(wait.waited, wait.quiet) < *timeout_) return true;
  if (!wait.closed && !job_is_silent()) return true;
  // One party that can never act is a proof if all are needed. Silence is weaker, so it must be everybody's.
  const bool one_is_enough = wait.needs_all && !timeout_;
  for (const Party& party : wait.parties) {
    const std::size_t free = count(standing(party).free);
    if (one_is_enough ? free < count(party.blocks) : free != 0) return !one_is_enough;
  }
  return one_is_enough;
}

Stuck::Standing Stuck::standing(const Party& party) const {
  const Kernel& kernel = snapshot_.kernels[party.kernel];
  Standing standing{.exited = party.blocks & kernel.exited};
  (no_room_[party.kernel] || job_is_silent() ? standing.not_started : standing.free) =
      party.blocks & kernel.not_started;
  Ranges unknown = party.blocks - kernel.exited - kernel.not_started;
  for_each_in(kernel.running, party.blocks, [&](Index block, const Resident& resident) {
    place_block(party, block, &resident, standing);
    unknown -= block;
  });
  for_each_in(places_[party.kernel], Ranges(unknown), [&](Index block, const Places& /*waits*/) {
    place_block(party, block, nullptr, standing);
    unknown -= block;
  });
  (job_is_silent() ? standing.unknown : standing.free) += unknown;
  return standing;
}

void Stuck::place_block(const Party& party, Index block, const Resident* resident, Standing& standing) const {
  static const Places none;
  const auto found = places_[party.kernel].find(block);
  const Places& places = found != places_[party.kernel].end() ? found->second : none;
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
  const bool held = party.acts == Party::Acts::by_any_thread ? is_frozen(party.kernel, block) : (stuck & actors).any();
  const bool silent =
      timeout_ && waiting == stuck &&
      (resident != nullptr && snapshot_.has_all_waiters ? resident->silent >= *timeout_ : job_is_silent());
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
bool Stuck::is_frozen(std::size_t kernel, Index block) const {
  const auto places = places_[kernel].find(block);
  if (places == places_[kernel].end()) return false;
  Threads stuck;
  for (const auto& [wait, waiter] : places->second)
    if (waits_.contains(wait)) stuck |= mask_of(waiter);
  const Kernel& of = snapshot_.kernels[kernel];
  const auto resident = of.running.find(block);
  return stuck.count() >= (resident != of.running.end() ? resident->second.threads : of.block.size());
}

bool Stuck::is_full_for(const Kernel& kernel) const {
  std::map<Index, Room> taken;
  std::map<Index, Index> own;
  for (std::size_t other = 0; other < places_.size(); ++other) {
    for (const auto& [block, places] : places_[other]) {
      if (!is_frozen(other, block)) continue;
      const Index sm = places.front().waiter.sm;
      taken.try_emplace(sm, snapshot_.device).first->second.seat_a_block_of(snapshot_.kernels[other]);
      if (&snapshot_.kernels[other] == &kernel) ++own[sm];
    }
  }
  const Index most = occupancy_bound(snapshot_.device, kernel).blocks_per_sm;
  const auto full = std::ranges::count_if(taken, [&](const auto& sm) {
    return own[sm.first] >= most || sm.second.occupancy_of(kernel).blocks_per_sm == 0;
  });
  return full >= snapshot_.device.sms;
}

}  // namespace warpdog
