#pragma once

#include "ptx_operands.hpp"

namespace warpdog::cpu {

// C++ statements that do what the instruction does. Throws UnknownPtx if it, or any of its modifiers, is not known.
// A load in an asm that `is_volatile` may be a poll.
std::string translate_instruction(const PtxStatement& instruction, const PtxOperands& operands, bool is_volatile);

}  // namespace warpdog::cpu
