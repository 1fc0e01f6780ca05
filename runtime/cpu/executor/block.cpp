#include "block.hpp"

#include <bit>

namespace warpdog::cpu {
namespace {

constexpr unsigned warp_size = warpSize;

uint3 coordinates_of(std::uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

unsigned lane_bit(const Thread& thread) { return 1U << thread.index % warp_size; }

template <class Visit>
void for_each_lane(unsigned lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

}  // namespace

Block::Block(Grid& of, std::uint64_t number, unsigned on_sm)
    : grid(of),
      index(static_cast<unsigned>(number)),
      coordinates(coordinates_of(number, of.blocks)),
      sm(on_sm),
      threads(of.thread_count()),
      shared(of.shared_bytes),
      live_(of.thread_count()),
      live_lanes_((live_ + warp_size - 1) / warp_size),
      waiting_lanes_(live_lanes_.size()) {
  for (unsigned i = 0; i < live_; ++i) {
    threads[i].block = this;
    threads[i].index = i;
    threads[i].coordinates = coordinates_of(i, of.threads);
    live_lanes_[i / warp_size] |= lane_bit(threads[i]);
    ready.push_back(&threads[i]);
  }
}

bool Block::is_live(const Thread& thread) const {
  return (live_lanes_[thread.index / warp_size] & lane_bit(thread)) != 0;
}

bool Block::arrive(Thread& thread, bool vote) {
  yes_ += vote ? 1 : 0;
  if (at_barrier_.size() + 1 < live_) {
    at_barrier_.push_back(&thread);
    thread.is_at_barrier = true;
    return true;
  }
  release_barrier();
  return false;
}

void Block::release_barrier() {
  votes_ = {std::exchange(yes_, 0), live_};
  for (Thread* thread : at_barrier_) {
    thread->is_at_barrier = false;
    ready.push_back(thread);
  }
  at_barrier_.clear();
}

bool Block::arrive_in_warp(Thread& thread, unsigned mask, std::uint64_t value) {
  thread.warp_mask = mask | lane_bit(thread);
  thread.warp_value = value;
  waiting_lanes_[thread.index / warp_size] |= lane_bit(thread);
  return !complete_warp(thread.index / warp_size, thread.warp_mask, &thread);
}

bool Block::complete_warp(unsigned warp, unsigned mask, const Thread* last) {
  const unsigned lanes = mask & live_lanes_[warp];
  if ((lanes & ~waiting_lanes_[warp]) != 0) return false;
  Thread* first = &threads[std::size_t{warp} * warp_size];
  warp_values values{lanes, {}};
  bool agreed = true;
  for_each_lane(lanes, [&](unsigned lane) {
    agreed = agreed && (first[lane].warp_mask & live_lanes_[warp]) == lanes;
    values.of[lane] = first[lane].warp_value;
  });
  if (!agreed) return false;
  waiting_lanes_[warp] &= ~lanes;
  for_each_lane(lanes, [&](unsigned lane) {
    first[lane].warp_mask = 0;
    first[lane].warp_result = values;
    if (&first[lane] != last) ready.push_back(&first[lane]);
  });
  return true;
}

void Block::exit(Thread& thread) {
  const unsigned warp = thread.index / warp_size;
  live_lanes_[warp] &= ~lane_bit(thread);
  if (--live_ != 0 && at_barrier_.size() == live_) release_barrier();
  for_each_lane(waiting_lanes_[warp], [&](unsigned lane) {
    if (const unsigned mask = threads[warp * warp_size + lane].warp_mask) complete_warp(warp, mask, nullptr);
  });
}

}  // namespace warpdog::cpu
