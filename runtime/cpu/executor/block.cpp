#include "block.hpp"

#include <bit>

namespace warpdog::cpu {
namespace {

template <class Visit>
void for_each_lane(unsigned lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

}  // namespace

Block::Block(Grid& of, std::uint64_t number, unsigned on_sm, std::shared_ptr<Cluster> member_of, unsigned rank_there)
    : grid(of),
      index(static_cast<unsigned>(number)),
      coordinates(coordinates_of(number, of.blocks)),
      sm(on_sm),
      cluster(std::move(member_of)),
      rank(rank_there),
      shared(cluster->join(*this, rank)),
      live_(of.thread_count()),
      live_warps_((live_ + warpSize - 1) / warpSize) {
  threads.reserve(live_);
  for (unsigned z = 0, i = 0; z < of.threads.z; ++z)
    for (unsigned y = 0; y < of.threads.y; ++y)
      for (unsigned x = 0; x < of.threads.x; ++x) ready.push_back(&threads.emplace_back(*this, i++, uint3{x, y, z}));
  std::fill_n(live_lanes_.begin(), live_ / warpSize, ~0U);
  if (live_ % warpSize != 0) live_lanes_[live_ / warpSize] = (1U << live_ % warpSize) - 1;
}

void Block::release(Thread& thread, const Thread* running) {
  thread.held = Held::no;
  if (&thread != running) ready.push_back(&thread);
}

void Block::arrive(Thread& thread, const barrier_arrival& arrival) {
  if (arrival.number >= barriers_.size()) barriers_.resize(arrival.number + 1);
  Barrier& barrier = barriers_[arrival.number];
  thread.held = Held::at_block_barrier;
  thread.barrier = arrival;
  if (barrier.file == nullptr) {
    barrier.file = arrival.file;
    barrier.line = arrival.line;
  } else if (arrival.file != nullptr && (arrival.line != barrier.line || arrival.file != barrier.file)) {
    barrier.has_other_lines = true;
  }
  if ((barrier.gathering[thread.warp()] |= thread.lane_bit()) == live_lanes_[thread.warp()])
    admit_warp(arrival.number, thread.warp(), &thread);
}

void Block::admit_warp(unsigned number, unsigned warp, const Thread* running) {
  Barrier& barrier = barriers_[number];
  for_each_lane(std::exchange(barrier.gathering[warp], 0), [&](unsigned lane) {
    Thread& thread = lane_of(warp, lane);
    barrier.count = thread.barrier.threads;
    barrier.votes = {barrier.votes.yes + (thread.barrier.vote ? 1 : 0), barrier.votes.all + 1};
    if (thread.barrier.waits)
      barrier.waiting[warp] |= thread.lane_bit();
    else
      release(thread, running);
  });
  ++barrier.warps;
  complete_barrier(number, running);
}

void Block::complete_barrier(unsigned number, const Thread* running) {
  Barrier& barrier = barriers_[number];
  if (barrier.warps == 0 || (barrier.count == 0 ? barrier.warps < live_warps_ : arrived_at(number) < barrier.count))
    return;
  // One file may have its name at several addresses, so the lines are compared in full before they count as different.
  if (std::exchange(barrier.has_other_lines, false)) {
    for (const Thread& thread : threads)
      if (thread.held == Held::at_block_barrier && thread.barrier.file != nullptr)
        divergence_.emplace(thread.barrier.file, thread.barrier.line);
    if (divergence_.size() > 1) return;
    divergence_.clear();
  }
  for (unsigned warp = 0; warp * warpSize < threads.size(); ++warp) {
    for_each_lane(std::exchange(barrier.waiting[warp], 0), [&](unsigned lane) {
      lane_of(warp, lane).votes = barrier.votes;
      release(lane_of(warp, lane), running);
    });
  }
  if (barrier.count != 0) arrivals.end_phase({number});
  barrier.warps = 0;
  barrier.votes = {};
  barrier.file = nullptr;
}

void Block::let_through() {
  divergence_.clear();
  complete_barrier(0, nullptr);
}

void Block::arrive_in_warp(Thread& thread, unsigned mask, std::uint64_t value) {
  thread.held = Held::in_warp;
  thread.warp_mask = mask | thread.lane_bit();
  thread.warp_value = value;
  waiting_lanes_[thread.warp()] |= thread.lane_bit();
  complete_warp(thread.warp(), thread.warp_mask, &thread);
}

warp_values& Block::result_for(unsigned warp, unsigned lanes) {
  std::list<WarpResult>& results = warp_results_[warp];
  for (WarpResult& result : results) result.readers &= ~lanes;
  const auto unread = std::ranges::find(results, 0U, &WarpResult::readers);
  WarpResult& result = unread != results.end() ? *unread : results.emplace_back();
  result = {{lanes, {}}, lanes};
  return result.values;
}

void Block::complete_warp(unsigned warp, unsigned mask, const Thread* running) {
  const unsigned lanes = mask & live_lanes_[warp];
  if ((lanes & ~waiting_lanes_[warp]) != 0) return;
  bool agreed = true;
  for_each_lane(lanes, [&](unsigned lane) { agreed &= (lane_of(warp, lane).warp_mask & live_lanes_[warp]) == lanes; });
  if (!agreed) return;
  waiting_lanes_[warp] &= ~lanes;
  warp_values& values = result_for(warp, lanes);
  for_each_lane(lanes, [&](unsigned lane) {
    Thread& thread = lane_of(warp, lane);
    values.of[lane] = thread.warp_value;
    thread.warp_result = &values;
    release(thread, running);
  });
}

void Block::converge(const Thread& thread) {
  const unsigned warp = thread.warp();
  unsigned lanes = 0;
  for_each_lane(live_lanes_[warp], [&](unsigned lane) {
    if (lane_of(warp, lane).converges_at == thread.converges_at) lanes |= 1U << lane;
  });
  for_each_lane(lanes, [&](unsigned lane) {
    lane_of(warp, lane).converges_at = 0;
    lane_of(warp, lane).warp_mask = lanes;
  });
}

void Block::exit(Thread& thread) {
  const unsigned warp = thread.warp();
  const unsigned lanes = live_lanes_[warp] &= ~thread.lane_bit();
  --live_;
  if (lanes == 0) --live_warps_;
  for (unsigned number = 0; number < barriers_.size(); ++number) {
    if (lanes == 0)
      complete_barrier(number, nullptr);
    else if (barriers_[number].gathering[warp] == lanes)
      admit_warp(number, warp, nullptr);
  }
  for_each_lane(waiting_lanes_[warp], [&](unsigned lane) {
    if (lane_of(warp, lane).held == Held::in_warp) complete_warp(warp, lane_of(warp, lane).warp_mask, nullptr);
  });
}

}  // namespace warpdog::cpu
