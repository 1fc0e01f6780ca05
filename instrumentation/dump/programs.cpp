#include "instrumentation/dump/programs.hpp"

#include "instrumentation/sass/nvdisasm.hpp"

namespace warpdog::dump {
namespace {

std::set<std::size_t> symbols_in_use(const Grid& grid, const std::vector<sass::Function>& functions) {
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
    if (const sass::Function* function = function_at(functions, address)) symbols.insert(function->symbol);
  return symbols;
}

}  // namespace

const sass::Place* Program::place_at(Address pc) const {
  if (const auto known = places.find(pc); known != places.end()) return &known->second;
  const auto step = flow.step_at(pc);
  return step ? &(places[pc] = place_of(flow, *step)) : nullptr;
}

Address Program::resting_place(Address pc) const {
  const sass::Place* place = place_at(pc);
  return place != nullptr && place->poll ? place->poll->probe->address : pc;
}

const Program& Programs::read(const Grid& grid) {
  const auto [entry, is_new] = by_grid_.try_emplace({grid.id, grid.entry});
  Program& program = entry->second;
  if (is_new) program.functions = sass::functions_in(grid.image);
  const std::size_t known = program.symbols.size();
  program.symbols.merge(symbols_in_use(grid, program.functions));
  if (!is_new && (program.symbols.size() == known || !program.is_listed)) return program;

  auto result = function_at(program.functions, grid.entry) == nullptr
                    ? Gap{Gap::Kind::no_code}
                    : sass::disassemble(nvdisasm_.empty() ? sass::find_nvdisasm() : nvdisasm_, grid.image,
                                        {program.symbols.begin(), program.symbols.end()});
  if (const Gap* gap = std::get_if<Gap>(&result)) {
    program.gap = *gap;
    return program;
  }
  auto& listing = std::get<sass::Listing>(result);
  program.is_listed = !listing.empty();
  if (program.is_listed && listing.front().frames.empty()) program.gap = {Gap::Kind::no_line_information};
  program.places.clear();
  program.flow = sass::ControlFlowGraph(std::move(listing));
  return program;
}

const Program* Programs::find(const Grid& grid) const {
  const auto found = by_grid_.find({grid.id, grid.entry});
  return found != by_grid_.end() ? &found->second : nullptr;
}

void Programs::keep_only(const std::vector<Gpu>& gpus) {
  std::erase_if(by_grid_, [&](const auto& entry) {
    return std::ranges::none_of(
        gpus, [&](const Gpu& gpu) { return std::ranges::count(gpu.grids, entry.first.first, &Grid::id) != 0; });
  });
}

}  // namespace warpdog::dump
