#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpdog::cpu {

// A word, a literal, `<<<`, or one other character.
struct Token {
  std::string_view before;  // white space and directives
  std::string text;
  std::string inserted;  // after the text; kept apart so that later rules see only the source's own tokens
};

// Splits preprocessed C++ so that joining the tokens gives it back. The last token has no text.
std::vector<Token> tokenize(std::string_view source);

}  // namespace warpdog::cpu
