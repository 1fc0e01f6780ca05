#include "ptx_operands.hpp"

#include <algorithm>
#include <cctype>

namespace warpdog::cpu {
namespace {

// Empty if there is no such register. Those in the second table have the components x, y and z.
std::string special_register(const std::string& name) {
  static const std::map<std::string, std::string> scalars = {
      {"%laneid", "cpu::lane()"},
      {"%warpid", "cpu::linear(::threadIdx, ::blockDim) / ::warpSize"},
      {"%nwarpid", "64"},
      {"%smid", "::warpdog::detail::sm_id()"},
      {"%nsmid", "ptx::sm_count()"},
      {"%gridid", "::warpdog::detail::grid_id()"},
      {"%dynamic_smem_size", "::warpdog::detail::dynamic_shared_bytes()"},
      {"%lanemask_eq", "1U << cpu::lane()"},
      {"%lanemask_lt", "(1U << cpu::lane()) - 1"},
      {"%lanemask_le", "(2U << cpu::lane()) - 1"},
      {"%lanemask_ge", "~0U << cpu::lane()"},
      {"%lanemask_gt", "~1U << cpu::lane()"},
      {"%clock", "::clock64()"},
      {"%clock64", "::clock64()"},
      {"%clock_hi", "::clock64() >> 32"},
      {"%globaltimer", "::clock64()"},
      {"%globaltimer_lo", "::clock64()"},
      {"%globaltimer_hi", "::clock64() >> 32"},
      {"%cluster_ctarank", "cpu::cluster_rank()"},
      {"%cluster_nctarank", "cpu::volume_of(cpu::cluster_extent())"},
      {"WARP_SZ", "::warpSize"}};
  static const std::map<std::string, std::string> vectors = {
      {"%tid", "::threadIdx"},
      {"%ntid", "::blockDim"},
      {"%ctaid", "::blockIdx"},
      {"%nctaid", "::gridDim"},
      {"%clusterid", "cpu::divided(::blockIdx, cpu::cluster_extent())"},
      {"%nclusterid", "cpu::divided(::gridDim, cpu::cluster_extent())"},
      {"%cluster_ctaid", "cpu::remainder_of(::blockIdx, cpu::cluster_extent())"},
      {"%cluster_nctaid", "cpu::cluster_extent()"}};
  if (scalars.contains(name)) return scalars.at(name);
  const std::vector<std::string> parts = split_ptx(name, '.');
  const bool is_component = parts.size() == 2 && (parts[1] == "x" || parts[1] == "y" || parts[1] == "z");
  return is_component && vectors.contains(parts[0]) ? vectors.at(parts[0]) + "." + parts[1] : "";
}

// A float is given by its bits, after 0f or 0d. Integers are written as in C++.
std::string literal(std::string text) {
  const bool is_float =
      text.size() > 2 && text[0] == '0' && std::string_view("fFdD").find(text[1]) != std::string::npos;
  if (is_float) text[1] = 'x';
  if (text.ends_with('U')) text.pop_back();
  if (text.find_first_not_of("0123456789abcdefABCDEFxX") != std::string::npos)
    throw UnknownPtx("the PTX number " + text);
  return text + "ULL";
}

}  // namespace

PtxOperands::PtxOperands(std::size_t asm_operands) {
  while (variables_ < asm_operands) declare("%" + std::to_string(variables_));
}

std::string PtxOperands::declare(const std::string& name, bool is_predicate) {
  if (is_predicate) predicates_.insert(variable_of(variables_));
  return scopes_.back()[name] = variable_of(variables_++);
}

bool PtxOperands::is_predicate(const std::string& operand) const {
  const std::string* declared = variable(operand.substr(operand.starts_with('!') ? 1 : 0));
  return declared != nullptr && predicates_.contains(*declared);
}

const std::string* PtxOperands::variable(const std::string& name) const {
  const auto scope =
      std::find_if(scopes_.rbegin(), scopes_.rend(), [&](const auto& each) { return each.contains(name); });
  return scope != scopes_.rend() ? &scope->at(name) : nullptr;
}

std::string PtxOperands::term(const std::string& text) const {
  if (text.starts_with('!')) return "ptx::reg{" + term(text.substr(1)) + " == 0}";
  if (text.starts_with('-')) return "(0 - " + term(text.substr(1)) + ")";
  if (const std::string* declared = variable(text)) return *declared;
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0) return literal(text);
  const std::string special = special_register(text);
  if (special.empty()) throw UnknownPtx("PTX that uses " + text);
  return "ptx::bits(" + special + ")";
}

std::string PtxOperands::value(const std::string& operand) const {
  if (operand.starts_with('[')) return value(operand.substr(1, operand.size() - 2));
  std::string sum;
  for (const std::string& text : split_ptx(operand, '+')) sum += (sum.empty() ? "(" : " + ") + term(text);
  return sum + ")";
}

std::string PtxOperands::set(const std::string& operand, const std::string& value) const {
  if (operand == "_") return "static_cast<void>(" + value + ");";
  const std::string* declared = variable(operand);
  if (declared == nullptr) throw UnknownPtx("PTX that sets " + operand);
  return *declared + " = ptx::bits(" + value + ");";
}

std::vector<std::string> PtxOperands::elements_of(const std::string& operand) {
  return operand.starts_with('{') ? split_ptx(std::string_view(operand).substr(1, operand.size() - 2), ',')
                                  : std::vector{operand};
}

}  // namespace warpdog::cpu
