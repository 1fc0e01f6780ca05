// Turns an asm statement of PTX into C++ that uses <warpdog/cpu/ptx.hpp>.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpdog::cpu {

struct AsmOperand {
  std::string constraint;  // such as "=r"
  std::string expression;
};

// Whether this is PTX, and not the host's own assembly.
bool is_ptx(std::string_view text);

// One statement, on one line and without its semicolon. If the executor cannot run the PTX, the compiler fails on that
// statement, but only where it is used, so that a header may also have functions for GPUs alone.
std::string translate_ptx(std::string_view text, const std::vector<AsmOperand>& operands, bool is_volatile);

}  // namespace warpdog::cpu
