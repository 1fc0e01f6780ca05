// Machine code, as nvdisasm lists it.
#pragma once

#include <algorithm>

#include "instrumentation/model/sample.hpp"

namespace warpdog::sass {

constexpr Address instruction_size = 16;

struct Register {
  // `memory` stands for what the threads of a block hand each other through shared memory or a barrier's vote.
  enum class File { general, uniform, predicate, uniform_predicate, memory };

  File file = File::general;
  Index number = 0;

  auto operator<=>(const Register&) const = default;
};

// A register, number, constant or address. Its value is the sum of its parts.
struct Operand {
  std::string text;
  std::vector<Register> registers;
  std::int64_t number = 0;
  std::optional<Index> constant;  // an offset in `bank`
  Index bank = 0;
  bool is_address = false, is_wide = false, is_negated = false;
  bool is_known = true;  // otherwise its value cannot be told from its parts
};

struct Instruction {
  Address address = 0;
  std::string opcode;     // such as LDG
  std::string modifiers;  // such as .E.STRONG.GPU.
  std::optional<Operand> guard;
  std::vector<Operand> sources;
  std::vector<Register> results;
  std::optional<Address> target;
  std::string label;         // of the target: a function's name, or one that starts with a dot
  std::vector<Site> frames;  // from the innermost inlined function outwards; only where a line starts

  [[nodiscard]] bool is(std::initializer_list<std::string_view> opcodes) const {
    return std::ranges::count(opcodes, opcode) != 0;
  }
  [[nodiscard]] bool has(const std::string& modifier) const {
    return modifiers.find("." + modifier + ".") != std::string::npos;
  }
  // A long jump is a CALL too.
  [[nodiscard]] bool is_call() const { return opcode == "CALL" && !label.starts_with('.'); }
  [[nodiscard]] const Operand* memory() const;
};

// In the order of their addresses.
using Listing = std::vector<Instruction>;

Listing parse_listing(const std::string& text);

}  // namespace warpdog::sass
