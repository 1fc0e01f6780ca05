#include "instrumentation/sass/operations.hpp"

#include <cmath>

namespace warpdog::sass {
namespace {

using Sources = std::array<Value, 4>;

// The tables of LOP3 for its first two inputs.
constexpr Index and_table = 0xc0, or_table = 0xfc, xor_table = 0x3c;

bool is_flag(Register part) {
  return part.file == Register::File::predicate || part.file == Register::File::uniform_predicate;
}

Value as_flag(Value value) { return value.is_exact() ? value : Value::from(0, 2); }

Value first(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) { return in[0]; }
Value sum(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) { return in[0] + in[1] + in[2]; }

Value multiply_add(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  constexpr Index rank_scale = 1U << 24;
  return (in[1].exact() == rank_scale ? shift_left(in[0], Value::exactly(24)) : in[0] * in[1]) + in[2];
}

// A remainder is computed through this.
Value multiply_high(const Operation& op, const Sources& in, const Inputs& /*inputs*/) {
  if (!in[0].is_exact() || !in[1].is_exact() || op.sources.size() < 3 || !op.sources[2].slots.empty() ||
      in[2].exact() != 0U)
    return {};
  const auto wide = [&](Value of) -> std::uint64_t {
    return op.is_signed ? static_cast<std::uint64_t>(static_cast<std::int32_t>(of.first)) : of.first;
  };
  return Value::exactly(static_cast<Index>(wide(in[0]) * wide(in[1]) >> 32));
}

Value shift_add(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  return shift_left(in[0], in[2]) + in[1];
}

// It adds the top bits of its first source, which is how a signed division rounds.
Value shift_add_high(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  return shift_right(in[0], Value::exactly(32) + -in[3], false) + shift_left(in[2], in[3]) + in[1];
}

Value left(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) { return shift_left(in[0], in[1]); }

Value right(const Operation& op, const Sources& in, const Inputs& /*inputs*/) {
  return shift_right(in[2], in[1], op.is_signed);
}

Value bitwise(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  return logic(in[0], in[1], in[2], in[3].first);
}

Value flagwise(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  const auto bit = [&](Value all) { return logic(all, Value::exactly(1), Value::exactly(0), and_table); };
  // A table may set the upper bits, whose inputs are all zero.
  return bit(logic(as_flag(in[0]), as_flag(in[1]), as_flag(in[2]), in[3].first));
}

Value select(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  return in[2].is_exact() ? in[in[2].first != 0 ? 0 : 1] : join(in[0], in[1]);
}

// The third source is true for the minimum.
Value least_or_most(const Operation& op, const Sources& in, const Inputs& inputs) {
  const Value is_less = compare(in[0], Comparison::below, in[1], op.is_signed);
  return select(op, {in[0], in[1], compare(is_less, Comparison::equal, as_flag(in[2]), false)}, inputs);
}

Value test(const Operation& op, const Sources& in, const Inputs& /*inputs*/) {
  return logic(compare(in[0], op.comparison, in[1], op.is_signed), as_flag(in[2]), Value::exactly(0), op.variant);
}

// One lane can settle a vote, but only one way.
Value vote(const Operation& op, const Sources& in, const Inputs& /*inputs*/) {
  return in[0].exact() == op.variant ? in[0] : Value{};
}

// A warp's index is broadcast so that the compiler knows it to be the same in all lanes. Nothing else is known to be.
Value shuffle(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  return in[0].origin == Value::Origin::thread_index && in[0].is_exact() ? in[0] : Value{};
}

// With this selector it is `mapa`, which puts another block's rank into a shared address.
Value permute(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  constexpr Index new_rank = 0x654;
  return in[1].exact() == new_rank ? in[2] : Value{};
}

Value load_shared(const Operation& /*op*/, const Sources& in, const Inputs& inputs) {
  const auto found = in[0].is_exact() ? inputs.shared.find(in[0].first) : inputs.shared.end();
  return found != inputs.shared.end() ? found->second : Value{};
}

Value load_pointer(const Operation& /*op*/, const Sources& in, const Inputs& /*inputs*/) {
  return in[0].count == 1 ? Value::named_by({in[0].first, in[0].pointer}) : Value{};
}

constexpr std::array special_registers = {"SR_TID.X",   "SR_TID.Y",   "SR_TID.Z",  "SR_CTAID.X",
                                          "SR_CTAID.Y", "SR_CTAID.Z", "SR_LANEID", "SR_CgaCtaId"};

Value special(const Operation& op, const Sources& /*in*/, const Inputs& inputs) {
  const std::array<Value, special_registers.size()> values = {
      inputs.thread[0], inputs.thread[1], inputs.thread[2], inputs.block[0],
      inputs.block[1],  inputs.block[2],  inputs.lane,      Value{.origin = Value::Origin::cluster_rank}};
  return op.variant < values.size() ? values[op.variant] : Value{};
}

// The compiler loads small integers as the sum of zero and two half-precision numbers, which are then subnormal.
std::optional<Index> small_integer_in(const Instruction& instruction) {
  constexpr double steps_in_one = 1 << 24, most = 2048;
  const std::vector<Operand>& sources = instruction.sources;
  if (sources.size() != 4 || sources[0].text != "-RZ" || sources[1].text != "RZ" || sources[2].text != "0")
    return std::nullopt;
  const double steps = std::strtod(sources[3].text.c_str(), nullptr) * steps_in_one;
  return !std::signbit(steps) && steps < most ? std::optional(static_cast<Index>(std::lround(steps))) : std::nullopt;
}

Operation::Function function_of(const Instruction& instruction) {
  // These make the upper half of a 64-bit number.
  if (instruction.has("X") || instruction.has("EX")) return nullptr;
  const bool is_high = instruction.has("HI"), is_word = !instruction.has("U8") && !instruction.has("U16") &&
                                                        !instruction.has("S8") && !instruction.has("S16");
  if (instruction.is({"MOV", "UMOV", "R2UR", "LDC", "ULDC", "LDCU"})) return is_word ? first : nullptr;
  if (instruction.is({"IADD3", "UIADD3", "IADD", "VIADD"})) return sum;
  if (instruction.is({"IMAD", "UIMAD"})) return is_high ? multiply_high : multiply_add;
  if (instruction.is({"LEA", "ULEA"})) return !is_high ? shift_add : instruction.has("SX32") ? nullptr : shift_add_high;
  if (instruction.is({"SHF", "USHF"}) && instruction.has("L")) return is_high ? nullptr : left;
  if (instruction.is({"SHF", "USHF"})) return is_high && !instruction.has("W") ? right : nullptr;
  if (instruction.is({"LOP3", "ULOP3"})) return bitwise;
  if (instruction.is({"PLOP3", "UPLOP3"})) return instruction.sources.size() == 5 ? flagwise : nullptr;
  if (instruction.is({"SEL", "USEL"})) return select;
  if (instruction.is({"IMNMX", "VIMNMX", "UVIMNMX"})) return least_or_most;
  if (instruction.is({"ISETP", "UISETP"}))
    return comparison_of(instruction) && !instruction.has("U64") && !instruction.has("S64") ? test : nullptr;
  if (instruction.is({"VOTE", "VOTEU"})) return instruction.has("EQ") ? nullptr : vote;
  if (instruction.is({"SHFL"})) return instruction.has("IDX") ? shuffle : nullptr;
  if (instruction.is({"PRMT", "UPRMT"})) return permute;
  if (instruction.is({"S2R", "S2UR"})) return special;
  if (instruction.is({"LDS"})) return is_word ? load_shared : nullptr;
  return instruction.is({"LDG", "LD"}) && instruction.has("64") && !instruction.has("STRONG") ? load_pointer : nullptr;
}

}  // namespace

Value Term::in(const Registers& registers) const {
  Value value = slots.empty() ? constant : registers[slots.front()];
  if (scale != 1) value = value * Value::exactly(scale);
  for (std::size_t i = 1; i < slots.size(); ++i) value = value + registers[slots[i]];
  if (!slots.empty() && constant.first != 0) value = value + constant;
  switch (change) {
    case Change::none: return value;
    case Change::negated: return -value;
    case Change::inverted: return -value + Value::exactly(~0U);
    case Change::logical_not: break;
  }
  return value.is_exact() ? Value::exactly(value.first == 0 ? 1 : 0) : value;
}

void Operation::run(Registers& registers, const Inputs& inputs) const {
  Value value;
  Sources in;
  if (function != nullptr) {
    for (std::size_t i = 0; i < in.size(); ++i)
      in[i] = i < sources.size() ? sources[i].in(registers) : Value::exactly(0);
    value = function(*this, in, inputs);
  }
  for (const auto& [slot, fixed] : others) {
    if (function == load_shared) in[0] = in[0] + Value::exactly(sizeof(Index));
    registers[slot] = function == load_shared ? load_shared(*this, in, inputs)
                      : function == multiply_add && others.size() == 1 && variant != 0
                          ? multiply_high(*this, in, inputs)
                          : fixed;
  }
  if (result) registers[*result] = value;
  if (is_nonzero) registers[*is_nonzero] = compare(value, Comparison::not_equal, Value::exactly(0), false);
}

Value Decoder::constant_at(const Operand& operand, Index more) const {
  return operand.registers.empty() ? constants_(operand.bank, operand.constant.value_or(0) + more) : Value{};
}

Term Decoder::decode(const Operand& operand) {
  const auto starts_with = [&](char sign) {
    return operand.text.starts_with(sign) && !operand.text.starts_with("-0x");
  };
  Term term{.constant = Value::exactly(static_cast<Index>(operand.number)),
            .change = starts_with('-')   ? Term::Change::negated
                      : starts_with('~') ? Term::Change::inverted
                      : starts_with('!') ? Term::Change::logical_not
                                         : Term::Change::none};
  if (operand.constant) {
    term.constant = constant_at(operand);
    return term;
  }
  const std::size_t scale_at = operand.is_address ? operand.text.find(".X") : std::string::npos;
  if (scale_at != std::string::npos) term.scale = static_cast<Index>(std::atoi(&operand.text[scale_at + 2]));
  const bool is_zero = operand.text.ends_with("RZ");
  if (!operand.is_known && operand.registers.empty() && !is_zero) return {.constant = {}};
  for (const Register part : operand.registers) term.slots.push_back(slot_of(part));
  return term;
}

Operation Decoder::decode(const Instruction& instruction) {
  Operation operation{.function = function_of(instruction),
                      .comparison = comparison_of(instruction).value_or(Comparison::equal),
                      .is_signed = !instruction.has("U32")};
  if (instruction.guard) operation.guard = decode(*instruction.guard);
  for (const Operand& source : instruction.sources) operation.sources.push_back(decode(source));
  if (const auto number = instruction.is({"HFMA2"}) ? small_integer_in(instruction) : std::nullopt) {
    operation.function = first;
    operation.sources = {{Value::exactly(*number)}};
  }
  const Operation::Function function = operation.function;
  if (function == test)
    operation.variant = instruction.has("OR") ? or_table : instruction.has("XOR") ? xor_table : and_table;
  if (function == multiply_add) operation.variant = instruction.has("WIDE") ? 1 : 0;
  if (function == vote) operation.variant = instruction.has("ANY") ? 1 : 0;
  if (function == special && !instruction.sources.empty())
    operation.variant = static_cast<Index>(std::ranges::find(special_registers, instruction.sources.front().text) -
                                           special_registers.begin());

  const bool gives_flag = function == test || function == flagwise || function == vote;
  const bool loads_constants = function == first && !instruction.sources.empty() && instruction.sources[0].constant;
  Index word = 0;
  for (const Register part : instruction.results) {
    if (is_flag(part) == gives_flag && !operation.result)
      operation.result = slot_of(part);
    else if (is_flag(part) && function == bitwise)
      operation.is_nonzero = slot_of(part);
    else
      operation.others.emplace_back(
          slot_of(part),
          loads_constants ? constant_at(instruction.sources[0], ++word * Index{sizeof(Index)}) : Value{});
  }
  constexpr Index predicates = 7;
  for (Index number = 0; instruction.is({"R2P"}) && number < predicates; ++number)
    operation.others.emplace_back(slot_of({Register::File::predicate, number}), Value{});
  return operation;
}

std::optional<Index> number_loaded_by(const Instruction& instruction) {
  Decoder decoder([](Index /*bank*/, Index /*offset*/) { return Value{}; });
  const Operation operation = decoder.decode(instruction);
  Registers registers(decoder.slots().size());
  operation.run(registers, {});
  return operation.result && !operation.guard ? registers[*operation.result].exact() : std::nullopt;
}

std::optional<Comparison> comparison_of(const Instruction& instruction) {
  for (const auto& [name, comparison] : {std::pair("EQ", Comparison::equal), std::pair("NE", Comparison::not_equal),
                                         std::pair("LT", Comparison::below), std::pair("LE", Comparison::at_most),
                                         std::pair("GT", Comparison::above), std::pair("GE", Comparison::at_least)})
    if (instruction.has(name)) return comparison;
  return std::nullopt;
}

}  // namespace warpdog::sass
