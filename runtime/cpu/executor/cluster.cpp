#include "cluster.hpp"

#include "block.hpp"

namespace warpdog::cpu {

Cluster::Cluster(const Grid& grid)
    : blocks_(grid.cluster_size()), live_(grid.cluster_size() * grid.thread_count()), pending_(live_) {
  memories_.reserve(blocks_.size());
  while (memories_.size() < blocks_.size()) memories_.emplace_back(grid.shared_bytes);
}

SharedMemory& Cluster::join(Block& block, unsigned rank) {
  blocks_[rank] = &block;
  return memories_[rank];
}

std::optional<SharedPlace> Cluster::place_of(const void* pointer, unsigned viewer) const {
  if (memories_[viewer].variable_around(pointer))
    return SharedPlace{viewer, static_cast<std::byte*>(const_cast<void*>(pointer))};
  for (unsigned rank = 0; rank < memories_.size(); ++rank)
    if (std::byte* at = memories_[rank].original_of(pointer)) return SharedPlace{rank, at};
  return std::nullopt;
}

std::byte* Cluster::pointer_to(SharedPlace place, unsigned viewer) {
  return place.rank == viewer ? place.at : memories_[place.rank].saved(place.at);
}

SharedPlace Cluster::in_rank(SharedPlace place, unsigned rank) {
  if (const auto variable = memories_[place.rank].variable_around(place.at)) memories_[rank].reserve(*variable);
  return {rank, place.at};
}

unsigned Cluster::address_of(SharedPlace place) {
  // A variable keeps its alignment, up to this. The gap after each makes an overrun a bad address.
  constexpr word alignment = 1024;
  const SharedMemory::Variable variable = memories_[place.rank].variable_around(place.at).value();
  auto mapping = std::ranges::find(window_, variable.at, [](const Mapping& each) { return each.variable.at; });
  if (mapping == window_.end()) {
    const word used = window_.empty() ? 0 : window_.back().offset + window_.back().variable.size;
    const word offset = (used / alignment + 1) * alignment + reinterpret_cast<word>(variable.at) % alignment;
    mapping = window_.insert(mapping, {variable, static_cast<unsigned>(offset)});
  }
  return place.rank << rank_shift | (mapping->offset + static_cast<unsigned>(place.at - variable.at));
}

std::optional<SharedPlace> Cluster::place_at(unsigned address) {
  const unsigned rank = address >> rank_shift, offset = address % (1U << rank_shift);
  for (const Mapping& mapping : window_) {
    if (rank >= memories_.size() || offset - mapping.offset > mapping.variable.size) continue;
    memories_[rank].reserve(mapping.variable);
    return SharedPlace{rank, mapping.variable.at + (offset - mapping.offset)};
  }
  return std::nullopt;
}

bool Cluster::arrive(Thread& thread) {
  return std::exchange(thread.cluster_step, ClusterStep::arrived) != ClusterStep::arrived && --pending_ == 0 &&
         end_phase();
}

bool Cluster::end_phase() {
  pending_ = live_;
  if (live_ == 0) return false;
  for (Block* block : blocks_) {
    if (block == nullptr) continue;
    for (Thread& thread : block->threads) {
      thread.cluster_step = ClusterStep::may_pass;
      if (thread.held != Held::at_cluster_barrier) continue;
      thread.held = Held::no;
      block->ready.push_back(&thread);
    }
  }
  return true;
}

}  // namespace warpdog::cpu
