// The registers and operands of one asm statement, as C++ expressions of type ptx::reg.
#pragma once

#include <map>
#include <set>

#include "ptx_syntax.hpp"

namespace warpdog::cpu {

class PtxOperands {
 public:
  explicit PtxOperands(std::size_t asm_operands);

  // Returns the variable's name. A scope's registers hide those of the scopes around it.
  std::string declare(const std::string& name, bool is_predicate = false);
  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }

  // These throw UnknownPtx for a name that is not declared. A value may be a sum, a negated predicate or in brackets.
  [[nodiscard]] std::string value(const std::string& operand) const;
  // Statements that give the operand this value. The sink `_` only evaluates it.
  [[nodiscard]] std::string set(const std::string& operand, const std::string& value) const;
  [[nodiscard]] bool is_predicate(const std::string& operand) const;

  static std::string variable_of(std::size_t asm_operand) { return "warpdog_r" + std::to_string(asm_operand); }
  // Those in braces, or else just the one.
  static std::vector<std::string> elements_of(const std::string& operand);

 private:
  [[nodiscard]] const std::string* variable(const std::string& name) const;
  [[nodiscard]] std::string term(const std::string& text) const;

  std::vector<std::map<std::string, std::string>> scopes_{1};
  std::set<std::string> predicates_;  // their variables
  std::size_t variables_ = 0;
};

}  // namespace warpdog::cpu
