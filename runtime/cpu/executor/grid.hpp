// A kernel's launch.
#pragma once

#include <warpdog/cpu/runtime.hpp>

#include <functional>
#include <vector>

#include "machine.hpp"
#include "start_order.hpp"

namespace warpdog::cpu {

struct Thread;

constexpr word volume(dim3 size) { return word{size.x} * size.y * size.z; }

constexpr uint3 coordinates_of(word index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

struct Grid {
  const char* name = "";
  std::function<void()> body;
  dim3 blocks, threads;
  dim3 cluster;  // in blocks
  std::size_t shared_bytes = 0;
  bool is_cooperative = false;
  unsigned device = 0;
  std::uint64_t id = 0;
  std::uint64_t begun = 0;  // on the logical clock
  StartOrder order;         // of its clusters
  std::uint64_t started = 0, exited = 0;
  std::vector<Thread*> at_barrier;  // one of each block that has come to grid.sync()

  [[nodiscard]] word block_count() const { return volume(blocks); }
  [[nodiscard]] unsigned thread_count() const { return threads.x * threads.y * threads.z; }
  [[nodiscard]] unsigned cluster_size() const { return cluster.x * cluster.y * cluster.z; }
  [[nodiscard]] Load load() const { return Load::of_block(thread_count(), shared_bytes); }

  // The index of the block that has this rank in the cluster with this index.
  [[nodiscard]] word block_of(word cluster_index, unsigned rank) const {
    const uint3 outer =
        coordinates_of(cluster_index, {blocks.x / cluster.x, blocks.y / cluster.y, blocks.z / cluster.z});
    const uint3 inner = coordinates_of(rank, cluster);
    const word row = outer.y * cluster.y + inner.y + word{blocks.y} * (outer.z * cluster.z + inner.z);
    return row * blocks.x + outer.x * cluster.x + inner.x;
  }
};

}  // namespace warpdog::cpu
