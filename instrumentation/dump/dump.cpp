#include "instrumentation/dump/dump.hpp"

#include <fmt/core.h>

#include <warpdog/layout/names.hpp>

#include "instrumentation/dump/room.hpp"
#include "instrumentation/dump/threads.hpp"
#include "instrumentation/phrases.hpp"

namespace warpdog::dump {
namespace {

// The functions that threads are in, or will return to.
std::vector<std::size_t> symbols_in_use(const Grid& grid, const std::vector<Function>& functions) {
  std::set<Address> addresses{grid.entry};
  for (const Block& block : grid.resident) {
    for (const Warp& warp : block.warps) {
      for (const Lane& lane : warp.lanes) {
        addresses.insert(lane.pc);
        addresses.insert(lane.returns.begin(), lane.returns.end());
      }
    }
  }
  std::set<std::size_t> symbols;
  for (const Address address : addresses)
    if (const Function* function = function_at(functions, address)) symbols.insert(function->symbol);
  return {symbols.begin(), symbols.end()};
}

// The values of CUDBGException_t.
std::string exception_text(Index code) {
  switch (code) {
    case 4: return "an illegal instruction";
    case 5:
    case 7:
    case 10:
    case 14: return "an illegal address";
    case 6: return "a misaligned address";
    case 9: return "a stack overflow";
    case 12: return "a failed assertion";
    default: return fmt::format("exception {}", code);
  }
}

std::optional<std::string> crash_in(const Grid& grid, const Kernel& kernel, Code& code) {
  for (const Block& block : grid.resident) {
    for (const Warp& warp : block.warps) {
      const auto lane = std::ranges::find_if(warp.lanes, [](const Lane& each) { return each.exception != 0; });
      if (lane == warp.lanes.end()) continue;
      return fmt::format("this is a crash, not a hang: {} in warp {} of {} of {}, {} {}",
                         exception_text(lane->exception), warp.index,
                         indices_text("block", only(block.index), grid.blocks), short_name(kernel.name),
                         warp.error_pc ? "at" : "shortly before",
                         site_text(code.locate(warp.error_pc.value_or(lane->pc), lane->returns).site));
    }
  }
  return std::nullopt;
}

void list_places(const states::Launch& launch, std::vector<std::string>& notes) {
  constexpr std::size_t most = 12;
  std::map<Site, std::pair<Ranges, Ranges>> places;
  for (const states::Block& block : launch.blocks) {
    for (const Lanes& group : block.groups) {
      places[group.state.where->site].first += group.who.block;
      places[group.state.where->site].second += group.who.warp;
    }
  }
  std::size_t listed = 0;
  for (const auto& [site, who] : places)
    if (listed++ < most)
      notes.push_back(fmt::format("at {}: {} of {}", site_text(site), indices_text("warp", who.second),
                                  indices_text("block", who.first, launch.kernel.grid)));
  if (listed > most) notes.push_back(fmt::format("and {} more places", listed - most));
}

states::Block state_of(const Gpu& gpu, const Grid& grid, const Block& block, Code& code) {
  states::Block state{block.index, grid.cluster_size > 1 ? std::optional(block.cluster) : std::nullopt,
                      code.lanes_of(block)};
  for (Lanes& group : state.groups)
    if (group.state.doing == Doing::mbarrier && group.state.address && gpu.major == 9)
      group.state.mbarrier = read<Address>(block.shared, *group.state.address);
  return state;
}

// Returns whether the launch has crashed.
bool add_launch(const Gpu& gpu, const Grid& grid, const std::string& nvdisasm, Snapshot& snapshot) {
  std::vector<Function> functions = functions_in(grid.image);
  Kernel& kernel = snapshot.kernels.emplace_back(kernel_of(gpu, grid));
  const Function* entry = function_at(functions, grid.entry);
  kernel.name = entry != nullptr ? layout::demangled(entry->name) : "unknown";
  const auto note = [&](const std::string& text) {
    if (std::ranges::count(snapshot.notes, text) == 0) snapshot.notes.push_back(text);
  };
  Listing listing;
  try {
    if (entry == nullptr)
      throw std::runtime_error("the dump does not hold the kernel's code: take it with the ELF images");
    listing = disassemble(nvdisasm, grid.image, symbols_in_use(grid, functions));
  } catch (const std::runtime_error& failure) {
    note(fmt::format("not diagnosed, because {}", failure.what()));
  }
  const bool has_code = !listing.empty();
  if (has_code && listing.front().frames.empty()) note("the kernel has no line information: compile it with -lineinfo");
  Code code(grid, std::move(functions), Flow(std::move(listing)));
  if (const auto crash = crash_in(grid, kernel, code)) {
    note(*crash);
    return true;
  }

  states::Launch launch{kernel, snapshot.kernels.size() - 1};
  for (std::size_t at = 0; const auto pointer = read<Address>(grid.parameters, at); at += sizeof(Address))
    launch.arrays.push_back(*pointer);
  for (const Block& block : grid.resident) launch.blocks.push_back(state_of(gpu, grid, block, code));
  if (!has_code) {
    list_places(launch, snapshot.notes);
    return false;
  }
  std::ranges::move(waits_in(launch), std::back_inserter(snapshot.waits));
  for (std::size_t i = 0; i < launch.blocks.size(); ++i)
    if (grid.resident[i].shared.empty() && std::ranges::any_of(launch.blocks[i].groups, [](const Lanes& group) {
          return group.state.doing == Doing::mbarrier;
        }))
      note("the dump has no shared memory, so the counts of its mbarriers are unknown");
  if (kernel.running.size() != grid.blocks.size())
    note(snapshot.device.blocks_per_sm != 0
             ? "a dump holds only resident blocks; whether the others have exited or never started is inferred from "
               "the room left"
             : "the limits of this GPU are unknown, and so is whether the grid's last blocks have started");
  return false;
}

}  // namespace

Snapshot snapshot_of(const Gpu& gpu, const std::string& nvdisasm) {
  Snapshot snapshot{
      .evidence = "dump", .device = device_of(gpu), .job_silent = Duration::max(), .is_post_mortem = true};
  bool crashed = false;
  for (const Grid& grid : gpu.grids) crashed |= add_launch(gpu, grid, nvdisasm, snapshot);
  if (crashed) snapshot.waits.clear();
  return snapshot;
}

}  // namespace warpdog::dump
