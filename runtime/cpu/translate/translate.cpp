#include "translate.hpp"

#include <algorithm>
#include <cctype>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "ptx.hpp"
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

// What a string literal stands for, as far as PTX needs: any escape but a line's end becomes a space.
std::string contents_of(std::string_view literal) {
  if (literal.starts_with('R')) {
    const std::size_t open = literal.find('(') + 1;
    return std::string(literal.substr(open, literal.rfind(')') - open));
  }
  std::string contents;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i)
    contents += literal[i] != '\\' ? literal[i] : literal[++i] == 'n' ? '\n' : ' ';
  return contents;
}

class Translator {
 public:
  explicit Translator(std::string_view source) : source_(source), tokens_(tokenize(source)) {}

  std::string run() {
    if (!is_cuda_source()) hide_unreserved_names();
    for (at_ = 0; at_ < tokens_.size(); ++at_) {
      if (is(at_, "__global__")) kernel();
      if (is(at_, "__device__")) tokens_[at_].text.clear();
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

  // Tokens, on one line.
  [[nodiscard]] std::string text_of(std::size_t first, std::size_t end) const {
    std::string text;
    for (std::size_t i = first; i < end; ++i) text += (tokens_[i].before.empty() ? "" : " ") + tokens_[i].text;
    return text;
  }

  void clear(std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) tokens_[i].text.clear();
  }

  [[nodiscard]] std::size_t start_of_declaration() const {
    std::size_t start = at_;
    while (start > 0 && !is(start - 1, ";") && !is(start - 1, "{") && !is(start - 1, "}")) --start;
    return start;
  }

  [[nodiscard]] bool is_cuda_source() const {
    const auto marks_device_code = [](const Token& token) {
      return token.text == "__global__" || token.text == "__device__";
    };
    return source_.substr(0, source_.find('\n')).ends_with(".cu\"") || std::ranges::any_of(tokens_, marks_device_code);
  }

  // Removes the using-directive of <warpdog/cpu/maths.hpp>.
  void hide_unreserved_names() {
    constexpr std::size_t length = 10;
    for (std::size_t i = 0; i + length <= tokens_.size(); ++i)
      if (is(i, "using") && text_of(i, i + length).ends_with("namespace warpdog::cpu::unreserved;"))
        clear(i, i + length);
  }

  // The type of one parameter, as the kernel's body can write it. There a parameter's name hides a type of that name.
  [[nodiscard]] std::string type_of_parameter(std::size_t first, std::size_t end) const {
    static const std::set<std::string> qualifiers = {"const", "volatile", "struct",  "class",
                                                     "enum",  "union",    "typename"};
    static const std::set<std::string> type_words = {"const",    "volatile", "__restrict__", "__restrict",
                                                     "char",     "short",    "int",          "long",
                                                     "unsigned", "signed",   "double"};
    std::size_t type = first;
    while (type < end && qualifiers.contains(tokens_[type].text)) ++type;
    const std::size_t last = end - 1;
    const bool is_named =
        type < last && is_name(last) && !type_words.contains(tokens_[last].text) && !is(last - 1, ":");
    if (!is_named) return text_of(first, end);
    return "decltype(" + tokens_[last].text + ")" + (is(last - 1, ".") ? "..." : "");
  }

  // Of the parameters in the parentheses that open here.
  [[nodiscard]] std::string signature_at(std::size_t open) const {
    const std::size_t close = next(open) - 1;
    std::string types;
    for (std::size_t first = open + 1, end = first; first < close; first = ++end) {
      std::size_t default_at = close;
      for (int angles = 0; end < close && (angles > 0 || !is(end, ",")); end = next(end)) {
        if (is(end, "=") && angles == 0) default_at = std::min(default_at, end);
        const bool is_template = is(end, "<") && is_name(end - 1) && !is(end + 1, "<");
        angles = std::max(angles + static_cast<int>(is_template) - static_cast<int>(is(end, ">")), 0);
      }
      types += (types.empty() ? "" : ", ") + type_of_parameter(first, std::min(end, default_at));
    }
    return "void(" + types + ")";
  }

  void kernel() {
    tokens_[at_].text.clear();
    std::string cluster;
    std::size_t open = start_of_declaration(), parameters = 0;
    for (bool is_constrained = false; open < at_ || (!is(open, "{") && !is(open, ";")); open = next(open)) {
      if (is(open, "__cluster_dims__")) {
        const std::size_t end = next(open + 1);
        cluster = text_of(open + 2, end - 1);
        clear(open, end);
      }
      is_constrained |= parameters > at_ && is(open, "requires");
      if (is(open, "(") && !is(open - 1, "__attribute__") && !is(open - 1, "noexcept") && !is_constrained)
        parameters = open;
    }
    const std::string name = parameters > at_ ? tokens_[parameters - 1].text : "";
    if (is(open, ";")) {
      if (!cluster.empty()) declared_clusters_[name] = cluster;
      return;
    }
    if (name.empty()) refuse("expected the parameters of this kernel");
    if (cluster.empty()) cluster = declared_clusters_.contains(name) ? declared_clusters_.at(name) : "0, 0, 0";
    const std::size_t close = next(open) - 1;
    for (std::size_t i = open; i < close; ++i)
      if (is(i, "__func__")) tokens_[i].text = "warpdog_kernel_name";
    insert_after(open, "if (::warpdog::cpu::tells_signature<" + signature_at(parameters) +
                           ">()) return; [[maybe_unused]] static constexpr const char* warpdog_kernel_name = __func__; "
                           "::warpdog::cpu::stage(warpdog_kernel_name, ::dim3(" +
                           cluster + "), [=]() mutable -> void {");
    insert_after(close, "); }");
  }

  void insert_after(std::size_t i, const std::string& text) { tokens_[i].inserted += text; }

  // The host's own assembly stays.
  void assembly() {
    std::size_t open = at_ + 1;
    while (open + 1 < tokens_.size() && is_name(open)) ++open;
    if (!is(open, "(")) return;
    const std::size_t close = next(open) - 1;
    std::string code;
    std::size_t i = open + 1;
    for (; i < close && !is(i, ":"); ++i) code += contents_of(tokens_[i].text);
    if (!is_ptx(code)) return;
    std::vector<AsmOperand> operands;
    for (; i < close; i = next(i))
      if (is(i, "(")) operands.push_back({contents_of(tokens_[i - 1].text), text_of(i + 1, next(i) - 1)});
    const bool is_volatile = open > at_ + 1 || text_of(open, close).find("\"memory\"") != std::string::npos;
    clear(at_, close + 1);
    tokens_[at_].text = translate_ptx(code, operands, is_volatile);
  }

  void launch() {
    std::size_t end = at_ + 1;
    while (!(is(end, ">") && is(end + 1, ">") && is(end + 2, ">") && is(end + 3, "("))) {
      if (is(end, ";")) refuse("expected >>>( to end this launch");
      end = next(end);
    }
    const std::string configuration = text_of(at_ + 1, end);
    const std::size_t close = next(end + 3) - 1;
    clear(at_, end + 3);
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
    const std::size_t start = start_of_declaration();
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
  std::map<std::string, std::string> declared_clusters_;  // by kernel, from its prototype
};

}  // namespace

std::string translate(std::string_view source) { return Translator(source).run(); }

}  // namespace warpdog::cpu
