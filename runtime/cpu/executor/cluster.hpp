// Blocks that start together, share a barrier and can reach each other's shared memory. In a launch with no clusters,
// each block is one.
#pragma once

#include <optional>
#include <vector>

#include "grid.hpp"
#include "shared_memory.hpp"
#include "thread.hpp"

namespace warpdog::cpu {

// A place in the shared memory of one of a cluster's blocks.
struct SharedPlace {
  unsigned rank;
  std::byte* at;  // as that block's own threads name it
};

class Cluster {
 public:
  explicit Cluster(const Grid& grid);

  // Returns the block's shared memory, which lasts as long as the cluster.
  SharedMemory& join(Block& block, unsigned rank);
  void leave(unsigned rank) { blocks_[rank] = nullptr; }
  // By rank. Those that have ended are null.
  [[nodiscard]] const std::vector<Block*>& blocks() const { return blocks_; }

  // A pointer to another block's shared memory points into that block's saved contents. So it means something only to
  // the block that has made it, whose rank is `viewer`.
  [[nodiscard]] std::optional<SharedPlace> place_of(const void* pointer, unsigned viewer) const;
  std::byte* pointer_to(SharedPlace place, unsigned viewer);
  // The same variable in another block, which need not have got to its declaration yet.
  SharedPlace in_rank(SharedPlace place, unsigned rank);

  // PTX's addresses of shared memory have 32 bits. As on Hopper, the top eight are the rank.
  unsigned address_of(SharedPlace place);
  std::optional<SharedPlace> place_at(unsigned address);
  static constexpr unsigned rank_shift = 24;

  // Each returns whether it has ended the barrier's phase, and made threads of any of the blocks ready.
  bool arrive(Thread& thread);
  bool exit(const Thread& thread) {
    --live_;
    return thread.cluster_step != ClusterStep::arrived && --pending_ == 0 && end_phase();
  }

 private:
  struct Mapping {
    SharedMemory::Variable variable;
    unsigned offset;
  };

  bool end_phase();

  std::vector<Block*> blocks_;
  std::vector<SharedMemory> memories_;
  std::vector<Mapping> window_;  // the variables that have been given addresses
  unsigned live_, pending_;      // threads, and those of them that have yet to arrive
};

}  // namespace warpdog::cpu
