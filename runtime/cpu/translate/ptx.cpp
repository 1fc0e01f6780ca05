#include "ptx.hpp"

#include <cctype>
#include <charconv>
#include <regex>
#include <utility>

#include "ptx_instructions.hpp"

namespace warpdog::cpu {
namespace {

// GCC's escapes for a percent sign, and for a number that makes a label unique, which each is here anyway.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (; !text.empty(); text.remove_prefix(text.starts_with("%%") || text.starts_with("%=") ? 2 : 1))
    if (!text.starts_with("%=")) plain += text.front();
  return plain;
}

std::string identifier_of(std::string_view prefix, std::string_view name) {
  std::string identifier(prefix);
  for (const char c : name) identifier += std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  return identifier;
}

std::string label_of(std::string_view name) { return identifier_of("warpdog_label_", name); }

// `r<3>` stands for r0, r1 and r2.
std::vector<std::string> registers_in(const std::string& declared) {
  constexpr unsigned most = 1024;
  const std::size_t open = declared.find('<');
  if (open == std::string::npos) return {declared};
  unsigned count = 0;
  std::from_chars(declared.data() + open + 1, declared.data() + declared.size(), count);
  std::vector<std::string> names;
  while (names.size() < std::min(count, most)) names.push_back(declared.substr(0, open) + std::to_string(names.size()));
  return names;
}

// All variables come before the code, so that no jump crosses a declaration.
struct Body {
  std::string labels, variables, code;
};

Body body_of(const std::vector<PtxStatement>& statements, std::size_t asm_operands, bool is_volatile) {
  using Kind = PtxStatement::Kind;
  PtxOperands registers(asm_operands);
  Body body;
  for (const PtxStatement& statement : statements) {
    if (statement.kind == Kind::open_scope) {
      registers.open_scope();
    } else if (statement.kind == Kind::close_scope) {
      registers.close_scope();
    } else if (statement.kind == Kind::label) {
      body.labels += "__label__ " + label_of(statement.name) + ";";
      body.code += label_of(statement.name) + ": __attribute__((unused));";
    } else if (statement.name.starts_with(".reg.")) {
      for (const std::string& declared : statement.operands)
        for (const std::string& name : registers_in(declared))
          body.variables +=
              "[[maybe_unused]] ptx::reg " + registers.declare(name, statement.name == ".reg.pred") + " = 0;";
    } else {
      const bool jumps = (statement.name == "bra" || statement.name == "bra.uni") && statement.operands.size() == 1;
      if (!statement.guard.empty()) body.code += "if (" + registers.value(statement.guard) + " != 0)";
      body.code += "{" +
                   (jumps ? "goto " + label_of(statement.operands[0]) + ";"
                          : translate_instruction(statement, registers, is_volatile)) +
                   "}";
    }
  }
  return body;
}

std::string refusal(std::string what, const std::vector<AsmOperand>& operands) {
  std::erase_if(what, [](char c) { return c == '"' || c == '\\'; });
  const std::string function = identifier_of("warpdog_cannot_run_", what);
  std::string code = "do { void " + function + "() __attribute__((error(\"the CPU executor cannot run " + what +
                     "; give it another way under #ifdef WARPDOG_CPU\")));";
  // So that no variable seems unused or unset.
  for (const AsmOperand& operand : operands) code += "::warpdog::cpu::ptx::use((" + operand.expression + "));";
  return code + function + "(); } while (false)";
}

}  // namespace

// PTX ends its instructions with a semicolon, and most have a dot in their name.
bool is_ptx(std::string_view text) {
  static const std::regex instruction(R"([a-z]([a-z]\d)?\.[a-z]|\.reg\b|\b(trap|exit|brkpt)\b)");
  return text.find(';') != std::string_view::npos && std::regex_search(text.begin(), text.end(), instruction);
}

std::string translate_ptx(std::string_view text, const std::vector<AsmOperand>& operands, bool is_volatile) {
  Body body;
  try {
    body = body_of(parse_ptx(unescaped(text)), operands.size(), is_volatile);
  } catch (const UnknownPtx& unknown) {
    return refusal(unknown.what(), operands);
  }
  // The operands come first, where their expressions cannot see the names of the namespaces.
  std::string inputs, outputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::string variable = PtxOperands::variable_of(i), &constraint = operands[i].constraint;
    std::string source = "(" + operands[i].expression + ")";
    if (constraint.starts_with('=') || constraint.starts_with('+')) {
      inputs += "auto& " + variable + "_out = " + std::exchange(source, variable + "_out") + ";";
      outputs.append("ptx::assign(").append(source).append(", ").append(variable).append(");");
    }
    inputs += "[[maybe_unused]] ::warpdog::cpu::ptx::reg " + variable + " = " +
              (constraint.starts_with('=') ? "0" : "::warpdog::cpu::ptx::bits(" + source + ")") + ";";
  }
  const std::string fence = is_volatile ? "ptx::fence();" : "";
  return "do {" + body.labels + inputs + "namespace cpu = ::warpdog::cpu; namespace ptx = cpu::ptx;" + body.variables +
         fence + body.code + fence + outputs + "} while (false)";
}

}  // namespace warpdog::cpu
