#include "instrumentation/sass/listing.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <map>
#include <sstream>

#include <warpdog/detail/parse.hpp>

namespace warpdog::sass {
namespace {

using File = Register::File;

std::vector<std::string> split(const std::string& text, const char* separators) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of(separators));
  for (std::string& part : parts) boost::trim(part);
  std::erase(parts, "");
  return parts;
}

std::optional<Address> number_in(std::string_view text, int base) {
  return detail::parse_number<Address>(text, 0, ~Address{0}, base);
}

std::string between(const std::string& text, std::string_view open, std::string_view close) {
  const std::size_t start = text.find(open);
  if (start == std::string::npos) return {};
  return text.substr(start + open.size(), text.find(close, start + open.size()) - start - open.size());
}

void add_term(Operand& operand, const std::string& term) {
  const bool negative = term.starts_with('-');
  const std::vector<std::string> words = split(term, ".!~|-");
  const std::string name = words.empty() ? "" : words.front();
  operand.is_negated = term.starts_with('!');
  operand.is_wide = operand.is_wide || std::ranges::count(words, "64") != 0;
  if (const auto value = name.starts_with("0x") ? number_in(name.substr(2), 16) : std::nullopt) {
    operand.number += static_cast<std::int64_t>(negative ? 0 - *value : *value) % (std::int64_t{1} << 40);
    return;
  }
  if (name == "PT" || name == "UPT") operand.number = 1;
  bool understood = name == "RZ" || name == "URZ" || name == "PT" || name == "UPT";
  for (const auto& [prefix, file] : {std::pair<std::string_view, File>("R", File::general),
                                     {"UR", File::uniform},
                                     {"P", File::predicate},
                                     {"UP", File::uniform_predicate}}) {
    const auto number = name.starts_with(prefix) ? number_in(name.substr(prefix.size()), 10) : std::nullopt;
    if (number) operand.registers.push_back({file, static_cast<Index>(*number)});
    understood = understood || number;
  }
  // A sign, an absolute value or a scale, as in R0.X4, changes the value.
  operand.is_known = operand.is_known && understood && term.find_first_of("-~|X") == std::string::npos;
}

Operand parse_operand(const std::string& text) {
  Operand operand{text};
  const std::size_t open = text.rfind('[');
  const std::string inside = open == std::string::npos ? text : between(text.substr(open), "[", "]");
  for (const std::string& term : split(inside, "+")) add_term(operand, term);
  if (text.find("c[") < 2) {
    operand.is_known = operand.is_known && text.starts_with("c[0x0]") && operand.registers.empty();
    operand.bank = static_cast<Index>(number_in(between(text, "c[0x", "]"), 16).value_or(~Index{0}));
    operand.constant = static_cast<Index>(std::exchange(operand.number, 0));
  } else {
    operand.is_address = open != std::string::npos;
  }
  return operand;
}

bool is_predicate(const Operand& operand) { return operand.text.starts_with('P') || operand.text.starts_with("UP"); }

// Results come first: one, or a predicate and one more, or a register and the predicates that take its carries.
std::size_t result_count(const Instruction& instruction, const std::vector<Operand>& operands) {
  if (operands.empty() || operands[0].is_address ||
      instruction.is({"BRA", "BRX", "JMP", "JMX", "CALL", "RET", "EXIT", "BAR", "BSSY", "BSYNC", "BREAK", "WARPSYNC",
                      "NANOSLEEP"}))
    return 0;
  if (instruction.is({"B2R"})) return operands.size();
  std::size_t results = 1;
  if (is_predicate(operands[0])) return operands.size() > 2 && !operands[1].is_address ? 2 : 1;
  while (results + 1 < operands.size() && is_predicate(operands[results])) ++results;
  return results;
}

Instruction parse_instruction(std::string text) {
  Instruction instruction;
  // For newer GPUs, notes on scheduling may follow the operands, such as " &wr=0x2 ?trans6".
  text = text.substr(0, std::min(text.find(" &"), text.find(" ?")));
  const auto take_word = [&] {
    std::string word = text.substr(0, text.find(' '));
    text = boost::trim_copy(text.substr(word.size()));
    return word;
  };
  if (text.starts_with('@')) instruction.guard = parse_operand(take_word().substr(1));
  const std::string name = take_word() + ".";
  instruction.opcode = name.substr(0, name.find('.'));
  instruction.modifiers = name.substr(name.find('.'));
  std::vector<Operand> operands;
  for (const std::string& part : split(text.substr(0, text.find('`')), ",")) operands.push_back(parse_operand(part));

  // A listing of bare bytes has addresses in place of labels.
  if (instruction.is({"BRA", "JMP", "CALL"}) && !operands.empty() && operands.back().text.starts_with("0x")) {
    instruction.target = number_in(operands.back().text.substr(2), 16);
    operands.pop_back();
  }

  const std::size_t results = result_count(instruction, operands);
  const Index width = instruction.has("128")                                                         ? 4
                      : instruction.has("64") || instruction.has("WIDE") || instruction.is({"CS2R"}) ? 2
                                                                                                     : 1;
  for (std::size_t i = 0; i < results; ++i)
    for (const Register result : operands[i].registers)
      for (Index part = 0; part < (is_predicate(operands[i]) ? 1 : width); ++part)
        instruction.results.push_back({result.file, result.number + part});
  instruction.sources.assign(operands.begin() + static_cast<std::ptrdiff_t>(results), operands.end());
  if (instruction.is({"STS"}) || (instruction.is({"BAR"}) && instruction.has("RED")))
    instruction.results.push_back({File::memory});
  return instruction;
}

}  // namespace

const Operand* Instruction::memory() const {
  const auto found = std::ranges::find_if(sources, &Operand::is_address);
  return found != sources.end() ? &*found : nullptr;
}

Listing parse_listing(const std::string& text) {
  Listing listing;
  std::map<std::string, Address> labels;
  std::vector<std::string> open_labels;
  std::vector<Site> frames;

  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    boost::trim(line);
    if (line.starts_with("//## File")) {
      frames.push_back({between(line, "\"", "\", line "),
                        static_cast<Index>(number_in(between(line + " ", "\", line ", " "), 10).value_or(0))});
    } else if (line.ends_with(':')) {
      open_labels.push_back(line.substr(0, line.size() - 1));
    } else if (const auto address = line.starts_with("/*") ? number_in(between(line, "/*", "*/"), 16) : std::nullopt) {
      Instruction& instruction = listing.emplace_back(parse_instruction(boost::trim_copy(between(line, "*/", ";"))));
      instruction.address = *address;
      instruction.frames = std::exchange(frames, {});
      for (const std::string& label : std::exchange(open_labels, {})) labels[label] = *address;
      // A call through a register names the base of its offset.
      if (instruction.is({"BRA", "JMP"}) || (instruction.is({"CALL"}) && instruction.sources.empty()))
        instruction.label = between(line, "`(", ")");
    }
  }
  for (Instruction& instruction : listing)
    if (const auto label = labels.find(instruction.label); label != labels.end()) instruction.target = label->second;
  std::ranges::sort(listing, {}, &Instruction::address);
  return listing;
}

}  // namespace warpdog::sass
