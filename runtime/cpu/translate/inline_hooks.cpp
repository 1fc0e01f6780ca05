#include "inline_hooks.hpp"

#include <algorithm>
#include <array>

namespace warpdog::cpu {
namespace {

// A call may change %rax and the flags, so these may too. The variables are those of executor/scheduler.hpp. Outside
// kernel code the steps go further below zero, and so never run out.
constexpr std::string_view take_a_step =
    "\tmovq warpdog_steps_left@gottpoff(%rip), %rax\n\tsubq $1, %fs:(%rax)\n\tjne ";
constexpr std::string_view test_the_watch =
    "\tmovq warpdog_watches_closely@GOTPCREL(%rip), %rax\n\tcmpb $0, (%rax)\n\tje ";

constexpr std::array<std::string_view, 3> close_hooks = {"__tsan_read", "__sanitizer_cov_trace_cmp",
                                                         "__sanitizer_cov_trace_const_cmp"};

// Empty unless the line is a call.
std::string_view callee_of(std::string_view line) {
  constexpr std::string_view call = "\tcall\t";
  if (!line.starts_with(call)) return {};
  line.remove_prefix(call.size() + (line.substr(call.size()).starts_with('*') ? 1 : 0));
  return line.substr(0, line.find_first_of("@\t\n"));
}

}  // namespace

std::string inline_hooks(std::string_view assembly) {
  if (assembly.find(".intel_syntax") != std::string_view::npos) return std::string(assembly);
  std::string output;
  for (unsigned labels = 0; !assembly.empty();) {
    const std::string_view line = assembly.substr(0, std::min(assembly.find('\n'), assembly.size() - 1) + 1);
    assembly.remove_prefix(line.size());
    const std::string_view callee = callee_of(line);
    const bool is_step = callee == "__sanitizer_cov_trace_pc";
    if (!is_step &&
        std::ranges::none_of(close_hooks, [&](std::string_view hook) { return callee.starts_with(hook); })) {
      output += line;
      continue;
    }
    const std::string past = ".Lwarpdog" + std::to_string(++labels);
    output.append(is_step ? take_a_step : test_the_watch).append(past).append("\n");
    output.append(is_step ? "\tcall\twarpdog_end_turn@PLT\n" : line).append(past).append(":\n");
  }
  return output;
}

}  // namespace warpdog::cpu
