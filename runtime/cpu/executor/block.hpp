// A resident block: its threads, and the barriers that they meet at.
#pragma once

#include <deque>
#include <list>
#include <set>
#include <string_view>

#include "arrivals.hpp"
#include "cluster.hpp"
#include "grid.hpp"
#include "thread.hpp"

namespace warpdog::cpu {

// The lines at which the threads of a block have come to one __syncthreads().
using BarrierLines = std::set<std::pair<std::string_view, unsigned>>;

class Block {
 public:
  Block(Grid& of, std::uint64_t number, unsigned on_sm, std::shared_ptr<Cluster> member_of, unsigned rank_there);

  // These leave the thread held if it must wait. When the last one comes, the others are made ready.
  void arrive(Thread& thread, const barrier_arrival& arrival);
  void arrive_in_warp(Thread& thread, unsigned mask, std::uint64_t value);
  // Gives all lanes of the thread's warp that are at its `converges_at` their common mask.
  void converge(const Thread& thread);
  // A thread that has returned is no longer waited for, except by a barrier that has a count of its own.
  void exit(Thread& thread);

  // Not empty while all threads are held at __syncthreads(), because they have come from different lines.
  [[nodiscard]] const BarrierLines& divergence() const { return divergence_; }
  void let_through();

  [[nodiscard]] unsigned live() const { return live_; }
  [[nodiscard]] bool is_live(const Thread& thread) const {
    return (live_lanes_[thread.warp()] & thread.lane_bit()) != 0;
  }
  // The threads that a barrier has counted in its present phase, in whole warps.
  [[nodiscard]] unsigned arrived_at(unsigned barrier) const { return barriers_[barrier].warps * warpSize; }

  Grid& grid;
  unsigned index;
  uint3 coordinates;
  unsigned sm;
  std::shared_ptr<Cluster> cluster;
  unsigned rank;
  SharedMemory& shared;
  std::vector<Thread> threads;
  std::deque<Thread*> ready;
  bool queued = false;  // whether it is in the run queue
  Arrivals arrivals;
  std::map<const void*, std::map<unsigned, Sleepers::iterator>> mbarrier_sleepers;  // by mbarrier and thread

 private:
  static constexpr unsigned most_warps = threads_per_block / warpSize;
  using Lanes = std::array<unsigned, most_warps>;  // by warp

  // As in the hardware, it counts warps. One arrives when all its threads that have not returned are there.
  struct Barrier {
    Lanes gathering{}, waiting{};
    unsigned warps = 0;
    unsigned count = 0;  // of threads; zero for all that have not returned
    block_votes votes{};
    const char* file = nullptr;  // and line of the first __syncthreads() in this phase
    unsigned line = 0;
    bool has_other_lines = false;
  };

  // What the lanes of one meeting have brought. It is reused once all of them have met again.
  struct WarpResult {
    warp_values values;
    unsigned readers;
  };

  void admit_warp(unsigned number, unsigned warp, const Thread* running);
  void complete_barrier(unsigned number, const Thread* running);
  void complete_warp(unsigned warp, unsigned mask, const Thread* running);
  warp_values& result_for(unsigned warp, unsigned lanes);
  void release(Thread& thread, const Thread* running);
  Thread& lane_of(unsigned warp, unsigned lane) { return threads[std::size_t{warp} * warpSize + lane]; }

  unsigned live_, live_warps_;
  Lanes live_lanes_{}, waiting_lanes_{};
  std::vector<Barrier> barriers_;
  BarrierLines divergence_;
  std::array<std::list<WarpResult>, most_warps> warp_results_;
};

}  // namespace warpdog::cpu
