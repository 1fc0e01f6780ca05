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

// With separate compilation, a function has a section of its own.
std::set<std::size_t> symbols_called(const Program& program) {
  std::set<std::size_t> symbols;
  for (std::size_t step = 0; step < program.flow.size(); ++step) {
    const sass::Instruction& call = program.flow[step];
    if (!call.is_call() || call.target || call.label.empty()) continue;
    const auto callee = std::ranges::find(program.functions, call.label, &sass::Function::name);
    if (callee != program.functions.end() && callee->size != 0) symbols.insert(callee->symbol);
  }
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

bool Programs::list(const Grid& grid, Program& program) const {
  const std::string nvdisasm = nvdisasm_.empty() ? sass::find_nvdisasm(process_) : nvdisasm_;
  std::variant<sass::Listing, Gap> result = Gap{Gap::Kind::disassembler_failed};
  if (!program.is_from_bytes)
    result = sass::disassemble(nvdisasm, grid.image, {program.symbols.begin(), program.symbols.end()});
  if (const Gap* gap = std::get_if<Gap>(&result)) {
    if (!program.is_from_bytes) program.gap = *gap;
    if (gap->kind != Gap::Kind::disassembler_failed) return false;
    std::vector<sass::Function> wanted = program.functions;
    std::erase_if(wanted, [&](const sass::Function& each) { return !program.symbols.contains(each.symbol); });
    result = sass::disassemble_bytes(nvdisasm, grid.image, grid.architecture, wanted);
    if (std::holds_alternative<Gap>(result) || std::get<sass::Listing>(result).empty()) return false;
    program.is_from_bytes = true;
    program.gap = {.kind = Gap::Kind::listed_from_bytes, .quote = program.gap.value_or(Gap{}).quote};
  }
  auto& listing = std::get<sass::Listing>(result);
  program.is_listed = !listing.empty();
  if (program.is_listed && listing.front().frames.empty() && !program.is_from_bytes)
    program.gap = {Gap::Kind::no_line_information};
  program.places.clear();
  program.last_search.reset();
  program.flow = sass::ControlFlowGraph(std::move(listing));
  return program.is_listed;
}

const Program& Programs::read(const Grid& grid) {
  const auto [entry, is_new] = by_grid_.try_emplace({grid.id, grid.entry});
  Program& program = entry->second;
  if (is_new) program.functions = sass::functions_in(grid.image);
  const sass::Function* kernel = function_at(program.functions, grid.entry);
  if (kernel == nullptr) {
    program.gap = {Gap::Kind::no_code};
    return program;
  }
  if (is_new) {
    program.variables = sass::variables_in(grid.image);
    program.parameters = sass::parameters_of(grid.image, *kernel);
  }
  // Each level of calls takes another run of nvdisasm.
  constexpr int deepest = 3;
  std::set<std::size_t> needed = symbols_in_use(grid, program.functions);
  for (int depth = 0; depth < deepest && (is_new || program.is_listed); ++depth) {
    const std::size_t known = program.symbols.size();
    program.symbols.merge(needed);
    if (program.symbols.size() == known || !list(grid, program)) break;
    needed = symbols_called(program);
  }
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
