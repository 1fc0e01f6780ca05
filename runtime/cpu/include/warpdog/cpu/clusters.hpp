// What spans blocks: clusters with their barrier and their shared memory, and the grid's barrier.
#pragma once

#include <warpdog/cpu/host_api.hpp>

namespace warpdog::cpu {

// In a launch with no clusters, each block is one.
dim3 cluster_extent();
unsigned cluster_rank();
void cluster_arrive();
void cluster_wait();

inline unsigned volume_of(dim3 size) { return size.x * size.y * size.z; }
inline unsigned linear(uint3 index, dim3 size) { return index.x + size.x * (index.y + size.y * index.z); }
inline uint3 divided(uint3 size, dim3 by) { return {size.x / by.x, size.y / by.y, size.z / by.z}; }
inline uint3 remainder_of(uint3 index, dim3 by) { return {index.x % by.x, index.y % by.y, index.z % by.z}; }

bool is_cooperative();
// One thread of each block calls it.
void meet_other_blocks();

// Of the block whose shared memory this points into.
constexpr int not_shared = -1;
int rank_of(const void* pointer);
// The same place in another block. Only the calling block may use the result.
void* in_rank(const void* pointer, unsigned rank);

// PTX's 32-bit addresses of shared memory. A pointer to any other memory gives one that faults when it is used.
unsigned shared_address(const void* pointer);
// It faults unless so many bytes there can be used.
void* shared_pointer(unsigned address, size_t bytes = 0);
unsigned address_in_rank(unsigned address, unsigned rank);
unsigned rank_of_address(unsigned address);

}  // namespace warpdog::cpu

inline size_t __cvta_generic_to_shared(const void* pointer) { return warpdog::cpu::shared_address(pointer); }
inline void* __cvta_shared_to_generic(size_t address) {
  return warpdog::cpu::shared_pointer(static_cast<unsigned>(address));
}
inline size_t __cvta_generic_to_global(const void* pointer) { return reinterpret_cast<size_t>(pointer); }
inline void* __cvta_global_to_generic(size_t address) { return reinterpret_cast<void*>(address); }
inline unsigned __isClusterShared(const void* pointer) {
  return warpdog::cpu::rank_of(pointer) != warpdog::cpu::not_shared ? 1 : 0;
}
inline unsigned __isShared(const void* pointer) {
  const int rank = warpdog::cpu::rank_of(pointer);
  return rank != warpdog::cpu::not_shared && rank == static_cast<int>(warpdog::cpu::cluster_rank()) ? 1 : 0;
}
inline unsigned __isGlobal(const void* pointer) { return 1 - __isClusterShared(pointer); }
