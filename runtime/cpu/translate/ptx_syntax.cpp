#include "ptx_syntax.hpp"

#include <algorithm>

namespace warpdog::cpu {
namespace {

constexpr std::string_view spaces = " \t\r\n";

std::string without_comments(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const bool is_line = text.starts_with("//");
    if (is_line || text.starts_with("/*")) {
      const std::string_view end = is_line ? "\n" : "*/";
      text.remove_prefix(std::min(text.find(end, 2), text.size() - end.size()) + end.size());
      kept += ' ';
    } else {
      kept += text.front();
      text.remove_prefix(1);
    }
  }
  return kept;
}

void skip_spaces(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size())); }

std::string take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n[{%"));
  text.remove_prefix(word.size());
  skip_spaces(text);
  return std::string(word);
}

PtxStatement instruction_of(std::string_view text) {
  PtxStatement statement;
  if (text.starts_with('@')) {
    const std::size_t end = std::min(text.find_first_of(spaces), text.size());
    statement.guard = text.substr(1, end - 1);
    text.remove_prefix(end);
    skip_spaces(text);
  }
  do statement.name += take_word(text);
  while (text.starts_with('.'));
  std::string operands(text);
  std::erase_if(operands, [](char c) { return spaces.find(c) != std::string_view::npos; });
  if (!operands.empty()) statement.operands = split_ptx(operands, ',');
  return statement;
}

// Zero unless the text starts with a label. Two colons are part of a modifier.
std::size_t label_length(std::string_view text) {
  const std::size_t end = text.find_first_of(" \t\r\n:;."), colon = text.find_first_not_of(spaces, end);
  return colon != std::string_view::npos && text[colon] == ':' ? end : 0;
}

}  // namespace

std::vector<std::string> split_ptx(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  int depth = 0;
  for (const char c : text) {
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (c == separator && depth == 0)
      pieces.emplace_back();
    else
      pieces.back() += c;
  }
  return pieces;
}

std::vector<std::string> PtxStatement::parts() const { return split_ptx(name, '.'); }

std::vector<PtxStatement> parse_ptx(std::string_view text) {
  using Kind = PtxStatement::Kind;
  const std::string plain = without_comments(text);
  std::vector<PtxStatement> statements;
  int depth = 0;
  for (std::string_view rest = plain; skip_spaces(rest), !rest.empty() && depth >= 0;) {
    std::size_t length = 1;
    if (rest.front() == '{' || rest.front() == '}') {
      depth += rest.front() == '{' ? 1 : -1;
      statements.push_back({rest.front() == '{' ? Kind::open_scope : Kind::close_scope});
    } else if (const std::size_t label = label_length(rest)) {
      statements.push_back({Kind::label, std::string(rest.substr(0, label))});
      length = rest.find(':') + 1;
    } else if (rest.front() != ';') {
      length = std::min(rest.find(';'), rest.size());
      statements.push_back(instruction_of(rest.substr(0, length)));
    }
    rest.remove_prefix(length);
  }
  if (depth != 0) throw UnknownPtx("PTX whose braces span several asm statements");
  return statements;
}

}  // namespace warpdog::cpu
