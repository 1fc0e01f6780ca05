// The integer arithmetic of the machine, decoded once so that it can be run over Values many times. Any instruction
// that is not understood makes its results unknown.
#pragma once

#include <functional>
#include <map>

#include "instrumentation/sass/listing.hpp"
#include "instrumentation/sass/value.hpp"

namespace warpdog::sass {

// The registers that a listing uses are numbered from zero.
using Slot = std::uint16_t;
using Registers = std::vector<Value>;

// What the threads of a run are given.
struct Inputs {
  std::array<Value, 3> thread, block;
  Value lane;
  std::map<Index, Value> shared;  // words that are only ever written with these values
};

struct Term {
  enum class Change : std::uint8_t { none, negated, inverted, logical_not };

  Value constant = Value::exactly(0);
  std::vector<Slot> slots;  // added to it
  Index scale = 1;          // of the first of them
  Change change = Change::none;

  [[nodiscard]] Value in(const Registers& registers) const;
};

struct Operation {
  // Null if nothing is known of the result.
  using Function = Value (*)(const Operation&, const std::array<Value, 4>& sources, const Inputs&);

  std::optional<Term> guard;
  std::vector<Term> sources;
  Function function = nullptr;
  std::optional<Slot> result;
  std::optional<Slot> is_nonzero;              // a predicate that says so of the result
  std::vector<std::pair<Slot, Value>> others;  // further results, unless they follow from the sources too
  Comparison comparison = Comparison::equal;
  Index variant = 0;  // whatever else the function needs
  bool is_signed = false;

  // Writes its results, as if its guard held.
  void run(Registers& registers, const Inputs& inputs) const;
};

class Decoder {
 public:
  using Constants = std::function<Value(Index bank, Index offset)>;

  explicit Decoder(Constants constants) : constants_(std::move(constants)) {}

  Operation decode(const Instruction& instruction);
  Term decode(const Operand& operand);
  [[nodiscard]] const std::map<Register, Slot>& slots() const { return slots_; }

 private:
  Slot slot_of(Register part) { return slots_.try_emplace(part, static_cast<Slot>(slots_.size())).first->second; }
  // `more` bytes after it.
  [[nodiscard]] Value constant_at(const Operand& operand, Index more = 0) const;

  Constants constants_;
  std::map<Register, Slot> slots_;
};

// Nothing unless all that it does is to put a number into a register.
std::optional<Index> number_loaded_by(const Instruction& instruction);

// Of an ISETP.
std::optional<Comparison> comparison_of(const Instruction& instruction);

}  // namespace warpdog::sass
