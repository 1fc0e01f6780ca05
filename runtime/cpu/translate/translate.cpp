#include "translate.hpp"

#include <algorithm>
#include <cctype>
#include <iomanip>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "tokens.hpp"

namespace warpdog::cpu {
namespace {

// "file:line" of the end of this preprocessed text.
std::string location_after(std::string_view text) {
  std::string file = "<input>";
  long line = 1;
  std::istringstream lines{std::string(text)};
  for (std::string row; std::getline(lines, row) && !lines.eof();) {
    long marked = 0;
    if (std::istringstream marker(row); marker.get() == '#' && marker >> marked >> std::quoted(file))
      line = marked;
    else
      ++line;
  }
  return file + ":" + std::to_string(line);
}

class Translator {
 public:
  explicit Translator(std::string_view source) : source_(source), tokens_(tokenize(source)) {}

  std::string run() {
    for (at_ = 0; at_ < tokens_.size(); ++at_) {
      if (is(at_, "__global__")) kernel();
      if (is(at_, "__shared__")) shared_variable();
      if (is(at_, "asm") || is(at_, "__asm__") || is(at_, "__asm")) assembly();
      if (is(at_, "__noinline__") && !is(at_ - 1, "(") && !is(at_ - 1, ",") && !is(at_ - 1, ":"))
        tokens_[at_].text = "__attribute__((noinline))";
      if (is(at_, "<<<") && !is(at_ - 1, "operator")) launch();
    }
    std::string output;
    for (const Token& token : tokens_) output.append(token.before).append(token.text).append(token.inserted);
    return output;
  }

 private:
  [[nodiscard]] bool is(std::size_t i, std::string_view text) const {
    return i < tokens_.size() && tokens_[i].text == text;
  }

  [[nodiscard]] bool is_name(std::size_t i) const {
    const std::string& text = tokens_[i].text;
    return !text.empty() && (std::isalpha(static_cast<unsigned char>(text.front())) != 0 || text.front() == '_');
  }

  [[noreturn]] void refuse(const std::string& why) const {
    const std::string_view before = tokens_[at_].before;
    const auto length = static_cast<std::size_t>(before.data() - source_.data()) + before.size();
    throw std::runtime_error(location_after(source_.substr(0, length)) + ": error: " + why);
  }

  // The next token at this depth of brackets.
  [[nodiscard]] std::size_t next(std::size_t i) const {
    int depth = 0;
    do {
      if (i + 1 >= tokens_.size()) refuse("the source ends inside this declaration or launch");
      if (is(i, "(") || is(i, "[") || is(i, "{")) ++depth;
      if (is(i, ")") || is(i, "]") || is(i, "}")) --depth;
      ++i;
    } while (depth > 0);
    return i;
  }

  void kernel() {
    tokens_[at_].text.clear();
    std::size_t open = at_;
    while (!is(open, "{") && !is(open, ";")) open = next(open);
    if (is(open, ";")) return;
    const std::size_t close = next(open) - 1;
    for (std::size_t i = open; i < close; ++i)
      if (is(i, "__func__")) tokens_[i].text = "warpdog_kernel_name";
    insert_after(open,
                 "[[maybe_unused]] static constexpr const char* warpdog_kernel_name = __func__; "
                 "::warpdog::cpu::stage(warpdog_kernel_name, [=]() mutable -> void {");
    insert_after(close, "); }");
  }

  void insert_after(std::size_t i, const std::string& text) { tokens_[i].inserted += text; }

  // PTX ends its instructions with a semicolon, and most have a dot in their name. The host's own assembly stays.
  void assembly() {
    static const std::regex ptx(R"(([a-z]\.[a-z]|\b(trap|exit|brkpt)\b)[^]*;)");
    std::size_t open = at_ + 1;
    while (open + 1 < tokens_.size() && is_name(open)) ++open;
    if (!is(open, "(")) return;
    const std::size_t close = next(open) - 1;
    std::string code;
    for (std::size_t i = open + 1; i < close && !is(i, ":"); ++i) code += tokens_[i].text;
    constexpr std::size_t searched_bytes = 200;  // std::regex recurses for each, and would overflow the stack
    if (code.find(';') == std::string::npos || !std::regex_search(code.substr(0, searched_bytes) + ";", ptx)) return;
    for (std::size_t i = at_; i < open; ++i) tokens_[i].text.clear();
    tokens_[at_].text = "::warpdog::cpu::inline_ptx";
    insert_after(open, "0");
    for (std::size_t i = open + 1; i < close; i = next(i))
      if (!is(i, "(")) tokens_[i].text = is(i + 1, "(") ? "," : "";
  }

  void launch() {
    std::size_t end = at_ + 1;
    while (!(is(end, ">") && is(end + 1, ">") && is(end + 2, ">") && is(end + 3, "("))) {
      if (is(end, ";")) refuse("expected >>>( to end this launch");
      end = next(end);
    }
    std::string configuration;
    for (std::size_t i = at_ + 1; i < end; ++i)
      configuration += (tokens_[i].before.empty() ? "" : " ") + tokens_[i].text;
    const std::size_t close = next(end + 3) - 1;
    for (std::size_t i = at_; i < end + 3; ++i) tokens_[i].text.clear();
    insert_after(close, ", static_cast<void>(__cudaPushCallConfiguration(" + configuration + "))");
  }

  // The last word of each declarator that is neither in brackets nor an attribute. Returns the `;` too.
  [[nodiscard]] std::pair<std::vector<std::size_t>, std::size_t> declared_names() const {
    std::vector<std::size_t> names{0};
    int angles = 0;
    std::size_t i = at_ + 1;
    for (; !is(i, ";"); i = next(i)) {
      angles += static_cast<int>(is(i, "<")) - static_cast<int>(is(i, ">"));
      if (angles == 0 && is(i, ",")) names.push_back(0);
      if (angles == 0 && is_name(i) && !is(i + 1, "(")) names.back() = i;
    }
    if (std::ranges::count(names, 0) != 0) refuse("cannot tell which variable is __shared__; declare it with an alias");
    return {names, i};
  }

  void shared_variable() {
    const auto [names, end] = declared_names();
    std::size_t start = at_;
    while (start > 0 && !is(start - 1, ";") && !is(start - 1, "{") && !is(start - 1, "}")) --start;
    bool dynamic = false;
    for (std::size_t i = start; i < end; i = next(i)) {
      dynamic = dynamic || is(i, "extern");
      if (is(i, "extern") || is(i, "static") || is(i, "__shared__")) tokens_[i].text.clear();
    }
    if (dynamic) {
      point_at_dynamic(names, end);
      return;
    }
    // CUDA allows alignas among the specifiers, and C++ only before them all.
    std::size_t first = start;
    while (is(first, "alignas") || is(first, "[") || is(first, "(") || is(first, "")) first = next(first);
    tokens_[first].text.insert(0, "static ");
    std::string list;
    for (const std::size_t name : names) list += (list.empty() ? "" : ", ") + tokens_[name].text;
    insert_after(end, " [[maybe_unused]] const bool warpdog_shared_" + std::to_string(++shared_count_) +
                          " = ::warpdog::cpu::share(" + list + ");");
  }

  void point_at_dynamic(const std::vector<std::size_t>& names, std::size_t end) {
    const std::size_t name = names.front();
    if (names.size() != 1 || !is(name + 1, "[") || !is(name + 2, "]"))
      refuse("extern __shared__ declares one array of unknown size");
    tokens_[name].text.insert(0, "*const ");
    if (is(name + 3, "[")) tokens_[name].text = "(" + tokens_[name].text + ")";
    tokens_[name + 1].text.clear();
    tokens_[name + 2].text.clear();
    insert_after(end - 1, " = ::warpdog::cpu::dynamic_shared{}");
  }

  std::string_view source_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  unsigned shared_count_ = 0;
};

}  // namespace

std::string translate(std::string_view source) { return Translator(source).run(); }

}  // namespace warpdog::cpu
