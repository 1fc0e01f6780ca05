#include "instrumentation/model/sm_resources.hpp"

namespace warpdog {
namespace {

constexpr std::uint64_t registers_per_sm = 65'536, register_partitions = 4;
// Registers of a thread, and bytes of a block's shared memory, are given out in these steps.
constexpr std::uint64_t register_step = 8, shared_step = 128;

std::uint64_t round_up(std::uint64_t amount, std::uint64_t unit) { return (amount + unit - 1) / unit * unit; }

// Where several resources set the same limit, the first is named.
std::array<std::pair<Resource, std::uint64_t>, 4> needs_of(const Launch& launch) {
  const std::uint64_t threads = round_up(launch.block.size(), warp_size);
  return {{{Resource::threads, threads},
           {Resource::block_slots, 1},
           {Resource::registers, threads * round_up(launch.registers, register_step)},
           {Resource::shared_memory, round_up(launch.shared_bytes, shared_step)}}};
}

}  // namespace

Device device_with(std::string name, Index sms, Index capability) {
  // Threads, blocks and KiB of shared memory for each SM.
  static const std::map<Index, std::array<Index, 3>> limits = {
      {70, {2048, 32, 96}},  {75, {1024, 16, 64}},   {80, {2048, 32, 164}},
      {86, {1536, 16, 100}}, {87, {1536, 16, 164}},  {89, {1536, 24, 100}},
      {90, {2048, 32, 228}}, {100, {2048, 32, 228}}, {120, {1536, 24, 100}}};
  const auto known = limits.find(capability);
  const auto [threads, blocks, kib] = known != limits.end() ? known->second : std::array<Index, 3>();
  return {std::move(name), false, sms, threads, blocks, kib * 1024};
}

SmResources::SmResources(const Device& device)
    : left_{{Resource::threads, device.threads_per_sm},
            {Resource::block_slots, device.blocks_per_sm},
            {Resource::registers, registers_per_sm},
            {Resource::shared_memory, device.shared_per_sm}} {}

void SmResources::take_for_a_block_of(const Launch& launch) {
  for (const auto& [resource, need] : needs_of(launch)) left_[resource] -= std::min(left_[resource], need);
}

Occupancy SmResources::occupancy_of(const Launch& launch) const {
  // A warp's registers all lie in one partition, so what is left over in each is of no use.
  const std::uint64_t registers_of_a_warp =
      std::max<std::uint64_t>(round_up(launch.registers, register_step), 1) * warp_size;
  Occupancy least{index_limit};
  for (const auto& [resource, need] : needs_of(launch)) {
    std::uint64_t usable = left_.at(resource);
    if (resource == Resource::registers) usable -= usable % (registers_of_a_warp * register_partitions);
    if (need != 0 && usable / need < least.blocks_per_sm) least = {static_cast<Index>(usable / need), resource};
  }
  return least;
}

}  // namespace warpdog
