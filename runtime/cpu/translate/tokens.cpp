#include "tokens.hpp"

#include <algorithm>
#include <cctype>

namespace warpdog::cpu {
namespace {

bool is_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || (c & 0x80) != 0;
}

std::size_t after(std::string_view source, std::string_view end, std::size_t from) {
  const std::size_t found = source.find(end, from);
  return found == std::string_view::npos ? source.size() : found + end.size();
}

std::size_t end_of_space(std::string_view source, std::size_t at) {
  while (at < source.size() && (source[at] == '#' || std::isspace(static_cast<unsigned char>(source[at])) != 0))
    at = source[at] == '#' ? after(source, "\n", at) : at + 1;
  return at;
}

std::size_t end_of_quoted(std::string_view source, std::size_t at) {
  const char quote = source[at++];
  while (at < source.size() && source[at] != quote) at += source[at] == '\\' ? 2U : 1U;
  return std::min(at + 1, source.size());
}

std::size_t end_of_token(std::string_view source, std::size_t start) {
  if (source[start] == '"' || source[start] == '\'') return end_of_quoted(source, start);
  if (source.substr(start).starts_with("<<<")) return start + 3;
  const bool number = std::isdigit(static_cast<unsigned char>(source[start])) != 0;
  std::size_t at = start;
  while (at < source.size() && (is_word(source[at]) || (number && source[at] == '\''))) ++at;
  if (at == start) return start + 1;
  if (source[at - 1] != 'R' || !source.substr(at).starts_with('"')) return at;
  const std::size_t open = after(source, "(", at);
  return after(source, ")" + std::string(source.substr(at + 1, open - at - 2)) + '"', open);
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  for (std::size_t at = 0;;) {
    const std::size_t start = end_of_space(source, at);
    const std::size_t end = start == source.size() ? start : end_of_token(source, start);
    tokens.push_back({source.substr(at, start - at), std::string(source.substr(start, end - start)), {}});
    if (start == end) return tokens;
    at = end;
  }
}

}  // namespace warpdog::cpu
