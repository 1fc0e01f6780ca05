// Clusters, the grid's barrier and the addresses of shared memory, as kernel code calls them.
#include <warpdog/cpu/clusters.hpp>

#include "scheduler.hpp"

namespace warpdog::cpu {
namespace {

Block& own_block() { return *Scheduler::instance().running().block; }

SharedPlace place_in_cluster(const Call& call, const void* pointer) {
  const auto place = call.thread.block->cluster->place_of(pointer, call.thread.block->rank);
  if (!place) call.fail(cudaErrorIllegalAddress, "takes an address outside shared memory for one inside");
  return *place;
}

void check_rank(const Call& call, unsigned rank) {
  if (const unsigned size = call.thread.block->grid.cluster_size(); rank >= size)
    call.fail(cudaErrorIllegalAddress,
              "asks for rank " + std::to_string(rank) + " of a cluster of " + std::to_string(size));
}

}  // namespace

dim3 cluster_extent() { return own_block().grid.cluster; }
unsigned cluster_rank() { return own_block().rank; }
void cluster_arrive() { Call().arrive_in_cluster(); }
void cluster_wait() { Call().wait_for_cluster(); }

bool is_cooperative() { return own_block().grid.is_cooperative; }

void meet_other_blocks() {
  const Call call;
  if (!is_cooperative()) call.fail(cudaErrorLaunchFailure, "calls grid.sync(), and the launch is not cooperative");
  call.meet_grid();
}

int rank_of(const void* pointer) {
  if (!is_in_kernel()) return not_shared;
  const Call call;
  const auto place = own_block().cluster->place_of(pointer, cluster_rank());
  return place ? static_cast<int>(place->rank) : not_shared;
}

void* in_rank(const void* pointer, unsigned rank) {
  const Call call;
  check_rank(call, rank);
  Cluster& cluster = *own_block().cluster;
  return cluster.pointer_to(cluster.in_rank(place_in_cluster(call, pointer), rank), cluster_rank());
}

unsigned address_in_rank(unsigned address, unsigned rank) {
  check_rank(Call(), rank);
  return rank << Cluster::rank_shift | address % (1U << Cluster::rank_shift);
}

unsigned rank_of_address(unsigned address) { return address >> Cluster::rank_shift; }

unsigned shared_address(const void* pointer) {
  const Call call;
  Cluster& cluster = *own_block().cluster;
  const auto place = cluster.place_of(pointer, cluster_rank());
  return place ? cluster.address_of(*place) : 0;
}

void* shared_pointer(unsigned address, std::size_t bytes) {
  const Call call;
  Cluster& cluster = *own_block().cluster;
  const auto place = cluster.place_at(address);
  if (!place) call.fail(cudaErrorIllegalAddress, "uses a shared address that is in no __shared__ variable");
  std::byte* pointer = cluster.pointer_to(*place, cluster_rank());
  if (bytes != 0) static_cast<void>(call.target_of(pointer, bytes));
  return pointer;
}

}  // namespace warpdog::cpu
