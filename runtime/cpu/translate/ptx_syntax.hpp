// The statements in the text of an inline PTX block.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace warpdog::cpu {

// What the executor cannot run. The message names it.
struct UnknownPtx : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct PtxStatement {
  enum class Kind { instruction, label, open_scope, close_scope };

  Kind kind = Kind::instruction;
  std::string name;                   // with its modifiers, as in "ld.acquire.gpu.u32" or ".reg.pred"; or a label's
  std::string guard;                  // the predicate after @, with its ! if it has one
  std::vector<std::string> operands;  // without spaces

  // The name, split at its dots.
  [[nodiscard]] std::vector<std::string> parts() const;
};

// Throws UnknownPtx.
std::vector<PtxStatement> parse_ptx(std::string_view text);

// At each separator that is in no brackets.
std::vector<std::string> split_ptx(std::string_view text, char separator);

}  // namespace warpdog::cpu
