#include "instrumentation/dump/room.hpp"

#include <algorithm>

#include "instrumentation/room.hpp"

namespace warpdog::dump {
namespace {

Kernel shape_of(const Grid& grid) {
  return {.grid = grid.blocks, .block = grid.threads, .shared_bytes = grid.shared_bytes, .registers = grid.registers};
}

bool has_room(const Gpu& gpu, const Device& device, const Grid& grid) {
  std::map<Index, Room> sms;
  for (const Grid& other : gpu.grids)
    for (const Block& block : other.resident)
      sms.try_emplace(block.sm, device).first->second.seat_a_block_of(shape_of(other));
  const auto full = static_cast<std::size_t>(std::ranges::count_if(
      sms, [&](const auto& sm) { return sm.second.occupancy_of(shape_of(grid)).blocks_per_sm == 0; }));
  // A cluster needs room on several SMs of one group, so up to a quarter of them may stay unused.
  return full < (grid.cluster_size > 1 ? gpu.sms - gpu.sms / 4 : gpu.sms);
}

}  // namespace

Device device_of(const Gpu& gpu) {
  Device device = device_with(gpu.name, gpu.sms, gpu.major * 10 + gpu.minor);
  device.threads_per_sm = gpu.warps_per_sm * warp_size;
  return device;
}

Kernel kernel_of(const Gpu& gpu, const Grid& grid) {
  Kernel kernel = shape_of(grid);
  kernel.exited = span(0, grid.blocks.size());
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
  if (grid.cluster_size == 1) kernel.occupancy = Room(device).occupancy_of(kernel);
  if (!has_room(gpu, device, grid)) kernel.not_started = in_doubt;
  kernel.exited -= kernel.not_started;
  return kernel;
}

}  // namespace warpdog::dump
