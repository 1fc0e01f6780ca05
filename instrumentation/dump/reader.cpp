#include "instrumentation/dump/reader.hpp"

#include <warpdog/layout/names.hpp>

#include "instrumentation/dump/signals.hpp"
#include "instrumentation/dump/words.hpp"
#include "instrumentation/model/sm_resources.hpp"

namespace warpdog::dump {
namespace {

// From the values of CUDBGException_t.
Crash::Fault fault_of(Index exception) {
  switch (exception) {
    case 4: return Crash::Fault::illegal_instruction;
    case 5:
    case 7:
    case 10:
    case 14: return Crash::Fault::illegal_address;
    case 6: return Crash::Fault::misaligned_address;
    case 9: return Crash::Fault::stack_overflow;
    case 12: return Crash::Fault::assertion;
    default: return Crash::Fault::other;
  }
}

std::optional<Crash> crash_in(const Grid& grid, Code& code) {
  for (const Block& block : grid.resident) {
    for (const Warp& warp : block.warps) {
      const auto lane = std::ranges::find_if(warp.lanes, [](const Lane& each) { return each.exception != 0; });
      if (lane == warp.lanes.end()) continue;
      const std::size_t location = code.locate(warp.error_pc.value_or(lane->pc), lane->returns);
      return Crash{fault_of(lane->exception),       lane->exception,          block.index, warp.index,
                   code.locations()[location].site, warp.error_pc.has_value()};
    }
  }
  return std::nullopt;
}

// Its line is known only if its kernel still has blocks.
Crash crash_of(const SmFault& fault, const Gpu& gpu, Programs& programs) {
  Crash crash{fault_of(fault.exception), fault.exception};
  for (const Grid& grid : gpu.grids) {
    const Program& program = programs.read(grid);
    if (!fault.pc || function_at(program.functions, *fault.pc) == nullptr) continue;
    Code code(grid, program);
    const std::size_t location = code.locate(*fault.pc);
    crash.site = code.locations()[location].site;
  }
  return crash;
}

// The 64 bits of an mbarrier on sm_90, which PTX calls opaque. Its counters hold what is outstanding, negated.
Mbarrier mbarrier_in(std::uint64_t word) {
  constexpr int expected_at = 1, bytes_at = 21, pending_at = 43, parity_at = 63, arrival_bits = 20, byte_bits = 21;
  const auto negated = [&](int at, int bits) { return static_cast<Index>((0 - (word >> at)) & ((1U << bits) - 1)); };
  return {negated(expected_at, arrival_bits), negated(pending_at, arrival_bits), negated(bytes_at, byte_bits),
          static_cast<Index>(word >> parity_at)};
}

BlockSample sample_of(const Gpu& gpu, const Grid& grid, const Block& block, Code& code, DeviceView& view) {
  constexpr Index hopper = 9;
  BlockSample sample{block.index, grid.cluster_size > 1 ? std::optional(block.cluster) : std::nullopt,
                     code.lanes_of(block)};
  for (Lanes& group : sample.groups) {
    ThreadState& state = group.state;
    if (state.activity != ThreadActivity::mbarrier) continue;
    if (block.shared.empty()) view.note({Gap::Kind::no_shared_memory});
    if (const auto word = state.address ? read<std::uint64_t>(block.shared, *state.address) : std::nullopt;
        word && gpu.major == hopper)
      state.mbarrier = mbarrier_in(*word);
  }
  return sample;
}

Launch launch_of(const Grid& grid, const Program& program, DeviceView& view) {
  const sass::Function* entry = function_at(program.functions, grid.entry);
  Launch launch{.number = {LaunchNumber::Scheme::grid_id, grid.id},
                .name = entry != nullptr ? layout::demangled(entry->name) : "",
                .grid = grid.blocks,
                .block = grid.threads,
                .cluster_size = grid.cluster_size,
                .shared_bytes = grid.shared_bytes,
                .registers = grid.registers};
  // Their handles are among its parameters.
  launch.uses_primitives = launch.name.find("warpdog::") != std::string::npos;
  for (const Block& block : grid.resident)
    for (const Warp& warp : block.warps) launch.running[block.index].threads += static_cast<Index>(warp.lanes.size());

  if (grid.is_size_guessed) view.note({Gap::Kind::grid_size_guessed});
  if (program.gap) view.note(*program.gap);
  return launch;
}

void add_launches(const Gpu& gpu, Programs& programs, DeviceView& view) {
  std::vector<Reading> readings;
  readings.reserve(gpu.grids.size());
  for (const Grid& grid : gpu.grids) {
    const Program& program = programs.read(grid);
    Reading& reading = readings.emplace_back(grid, program);
    Launch& launch = view.launches.emplace_back(launch_of(grid, program, view));
    if ((launch.crash = crash_in(grid, reading.code))) continue;
    reading.sample.has_activities = program.is_listed;
    for (std::size_t at = 0; const auto pointer = read<Address>(grid.parameters, at); at += sizeof(Address))
      reading.sample.arrays.push_back(*pointer);
    for (const Block& block : grid.resident)
      reading.sample.blocks.push_back(sample_of(gpu, grid, block, reading.code, view));
    describe_words(grid, program, reading.sample);
  }
  find_signals(readings);
  for (std::size_t index = 0; index < readings.size(); ++index) {
    if (view.launches[index].crash) continue;
    readings[index].sample.locations = readings[index].code.locations();
    view.launches[index].sample = std::make_shared<Sample>(std::move(readings[index].sample));
  }
}

}  // namespace

Snapshot snapshot_of(const std::vector<Gpu>& gpus, Programs& programs, Evidence evidence) {
  Snapshot snapshot;
  for (Index ordinal = 0; ordinal < gpus.size(); ++ordinal) {
    const Gpu& gpu = gpus[ordinal];
    if (gpu.grids.empty() && !gpu.fault) continue;
    DeviceView& view = snapshot.views.emplace_back(
        DeviceView{evidence, {.ordinal = ordinal}, device_with(gpu.name, gpu.sms, gpu.major * 10 + gpu.minor)});
    view.device.threads_per_sm = gpu.warps_per_sm * warp_size;
    add_launches(gpu, programs, view);
    if (gpu.fault && std::ranges::none_of(view.launches, [](const Launch& each) { return each.crash.has_value(); }))
      view.crash = crash_of(*gpu.fault, gpu, programs);
  }
  return snapshot;
}

}  // namespace warpdog::dump
