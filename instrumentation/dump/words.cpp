#include "instrumentation/dump/words.hpp"

#include <fmt/core.h>

#include <warpdog/layout/names.hpp>

namespace warpdog::dump {
namespace {

std::string with_offset(const std::string& name, Address offset) {
  return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
}

// The size of an array is not known, so a word that is far from every pointer is taken to be in none of theirs.
std::string name_by_parameter(const Grid& grid, const Program& program, Address address) {
  constexpr Address furthest = 1 << 20;
  std::string name;
  Address nearest = furthest;
  for (std::size_t ordinal = 0; ordinal < program.parameters.size(); ++ordinal) {
    const Address start = program.parameters[ordinal].lower(), end = program.parameters[ordinal].upper();
    for (Address at = start; at % sizeof(Address) == 0 && at + sizeof(Address) <= end; at += sizeof(Address)) {
      const Address pointer = read<Address>(grid.parameters, at).value_or(0);
      if (address - pointer >= nearest) continue;
      nearest = address - pointer;
      name = end - start == sizeof(Address)
                 ? fmt::format("parameter {}", ordinal + 1)
                 : fmt::format("(the pointer at byte {} of parameter {})", at - start, ordinal + 1);
    }
  }
  return name.empty() ? name : with_offset(name, nearest);
}

PolledWord global_word(const Grid& grid, const Program& program, Address address) {
  PolledWord word;
  if (const sass::Variable* variable = variable_at(program, address))
    word.name = with_offset(layout::demangled(variable->name), address - variable->start);
  else
    word.name = name_by_parameter(grid, program, address);
  if (const auto found = grid.words.find(aligned(address)); found != grid.words.end()) {
    word.memory = found->second.memory;
    if (address % sizeof(Index) == 0)
      word.value = static_cast<Index>(found->second.value >> (address - found->first) * CHAR_BIT);
  }
  return word;
}

}  // namespace

const sass::Variable* variable_at(const Program& program, Address address) {
  const auto found = std::ranges::find_if(program.variables,
                                          [&](const sass::Variable& each) { return address - each.start < each.size; });
  return found != program.variables.end() ? &*found : nullptr;
}

void describe_words(const Grid& grid, const Program& program, Sample& sample) {
  std::map<std::pair<Address, std::size_t>, std::size_t> known;  // a shared word is also known by its block
  for (std::size_t position = 0; position < sample.blocks.size(); ++position) {
    for (Lanes& group : sample.blocks[position].groups) {
      ThreadState& state = group.state;
      if (!polls_a_word(state.activity) || !state.address || state.is_grid_sync) continue;
      const bool is_global = polls_global_memory(state.activity);
      const auto [entry, is_new] =
          known.try_emplace({*state.address, is_global ? 0 : position + 1}, sample.words.size());
      state.word = entry->second;
      if (!is_new) continue;
      sample.words.push_back(is_global
                                 ? global_word(grid, program, *state.address)
                                 : PolledWord{.memory = Memory::shared,
                                              .value = read<Index>(grid.resident[position].shared, *state.address)});
    }
  }
}

}  // namespace warpdog::dump
