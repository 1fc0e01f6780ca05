#include "instrumentation/dump/room.hpp"

#include <algorithm>

namespace warpdog::dump {
namespace {

constexpr std::array resources = {"threads", "block slots", "registers", "shared memory"};
using Amounts = std::array<std::uint64_t, resources.size()>;

std::uint64_t round_up(std::uint64_t amount, std::uint64_t unit) { return (amount + unit - 1) / unit * unit; }

Amounts needs_of(const Grid& grid) {
  const std::uint64_t threads = round_up(grid.threads.size(), warp_size);
  return {threads, 1, threads * round_up(grid.registers, 8), round_up(grid.shared_bytes, 128)};
}

Occupancy occupancy_in(const Amounts& room, const Grid& grid) {
  Amounts needs = needs_of(grid), usable = room;
  // A warp's registers lie in one quarter of the SM.
  const std::uint64_t in_all_quarters = std::max<std::uint64_t>(round_up(grid.registers, 8), 1) * warp_size * 4;
  usable[2] -= usable[2] % in_all_quarters;
  Occupancy least{index_limit, ""};
  for (std::size_t i = 0; i < resources.size(); ++i)
    if (needs[i] != 0 && usable[i] / needs[i] < least.blocks_per_sm)
      least = {static_cast<Index>(usable[i] / needs[i]), resources.at(i)};
  return least;
}

bool has_room(const Gpu& gpu, const Amounts& per_sm, const Grid& grid) {
  std::map<Index, Amounts> free;
  for (const Grid& other : gpu.grids) {
    for (const Block& block : other.resident) {
      Amounts& left = free.try_emplace(block.sm, per_sm).first->second;
      std::ranges::transform(left, needs_of(other), left.begin(),
                             [](std::uint64_t has, std::uint64_t takes) { return has - std::min(has, takes); });
    }
  }
  const auto full = static_cast<std::size_t>(
      std::ranges::count_if(free, [&](const auto& sm) { return occupancy_in(sm.second, grid).blocks_per_sm == 0; }));
  // A cluster needs room on several SMs of one group, so up to a quarter of them may stay unused.
  return full < (grid.cluster_size > 1 ? gpu.sms - gpu.sms / 4 : gpu.sms);
}

}  // namespace

Device device_of(const Gpu& gpu) {
  // Blocks and KiB of shared memory for each SM, by compute capability.
  static const std::map<Index, std::pair<Index, Index>> limits = {{70, {32, 96}},  {75, {16, 64}},   {80, {32, 164}},
                                                                  {86, {16, 100}}, {87, {16, 164}},  {89, {24, 100}},
                                                                  {90, {32, 228}}, {100, {32, 228}}, {120, {24, 100}}};
  const auto known = limits.find(gpu.major * 10 + gpu.minor);
  const auto [blocks, kib] = known != limits.end() ? known->second : std::pair<Index, Index>();
  return {gpu.name, false, gpu.sms, gpu.warps_per_sm * warp_size, blocks, kib * 1024};
}

Kernel kernel_of(const Gpu& gpu, const Grid& grid) {
  constexpr std::uint64_t registers_per_sm = 65'536;
  Kernel kernel{.grid = grid.blocks,
                .block = grid.threads,
                .dynamic_shared = grid.shared_bytes,
                .exited = span(0, grid.blocks.size())};
  for (const Block& block : grid.resident) {
    Resident& resident = kernel.running[block.index] = {0, Duration::max()};
    for (const Warp& warp : block.warps) resident.threads += static_cast<Index>(warp.lanes.size());
    kernel.exited -= block.index;
  }
  // Blocks start in index order, on every GPU so far, so only those after the last resident one are in doubt.
  const Ranges in_doubt = kernel.exited - span(0, grid.resident.back().index);
  const Device device = device_of(gpu);
  if (device.blocks_per_sm == 0) {
    kernel.exited -= in_doubt;
    return kernel;
  }
  const Amounts per_sm = {device.threads_per_sm, device.blocks_per_sm, registers_per_sm, device.shared_per_sm};
  if (grid.cluster_size == 1) kernel.occupancy = occupancy_in(per_sm, grid);
  if (!has_room(gpu, per_sm, grid)) kernel.not_started = in_doubt;
  kernel.exited -= kernel.not_started;
  return kernel;
}

}  // namespace warpdog::dump
