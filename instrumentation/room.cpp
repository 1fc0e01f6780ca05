#include "instrumentation/room.hpp"

#include <warpdog/layout/board.hpp>

namespace warpdog {
namespace {

using layout::limit;

constexpr std::uint64_t registers_per_sm = 65'536;

std::uint64_t round_up(std::uint64_t amount, std::uint64_t unit) { return (amount + unit - 1) / unit * unit; }

// In the order of layout::limit.
std::array<std::uint64_t, 4> needs_of(const Kernel& kernel) {
  const std::uint64_t threads = round_up(kernel.block.size(), warp_size);
  return {threads, 1, threads * round_up(kernel.registers, 8), round_up(kernel.shared_bytes, 128)};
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

Room::Room(const Device& device)
    : left_{device.threads_per_sm, device.blocks_per_sm, registers_per_sm, device.shared_per_sm} {}

void Room::seat_a_block_of(const Kernel& kernel) {
  const auto needs = needs_of(kernel);
  for (std::size_t i = 0; i < needs.size(); ++i) left_.at(i) -= std::min(left_.at(i), needs.at(i));
}

Occupancy Room::occupancy_of(const Kernel& kernel) const {
  const auto needs = needs_of(kernel);
  auto usable = left_;
  // A warp's registers lie in one quarter of the SM.
  std::uint64_t& registers = usable[static_cast<std::size_t>(limit::registers)];
  registers -= registers % (std::max<std::uint64_t>(round_up(kernel.registers, 8), 1) * warp_size * 4);
  Occupancy least{index_limit, ""};
  for (std::size_t i = 0; i < needs.size(); ++i)
    if (needs.at(i) != 0 && usable.at(i) / needs.at(i) < least.blocks_per_sm)
      least = {static_cast<Index>(usable.at(i) / needs.at(i)), name_of(static_cast<limit>(i))};
  return least;
}

}  // namespace warpdog
