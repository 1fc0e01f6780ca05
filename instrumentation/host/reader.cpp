#include "instrumentation/host/reader.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <sstream>

#include <warpdog/detail/link.hpp>
#include <warpdog/layout/names.hpp>

#include "instrumentation/host/unwind.hpp"
#include "instrumentation/system/files.hpp"

namespace warpdog::host {
namespace {

template <class Number>
Number number_in(std::string_view digits, int base) {
  Number number = 0;
  std::from_chars(digits.begin(), digits.end(), number, base);
  return number;
}

// faulthandler writes what is not printable ASCII as Python would escape it.
std::string unescaped(std::string_view text) {
  std::u32string letters;
  while (!text.empty()) {
    const std::size_t digits = text.starts_with("\\x")   ? 2
                               : text.starts_with("\\u") ? 4
                               : text.starts_with("\\U") ? 8
                                                         : 0;
    const bool is_escape = digits != 0 && text.size() >= 2 + digits;
    letters += static_cast<char32_t>(is_escape ? number_in<std::uint32_t>(text.substr(2, digits), 16)
                                               : static_cast<unsigned char>(text[0]));
    text.remove_prefix(is_escape ? 2 + digits : 1);
  }
  return boost::locale::conv::utf_to_utf<char>(letters);
}

// Such as:   File "train.py", line 88 in step
std::optional<Frame> python_frame_in(std::string_view line) {
  constexpr std::string_view start = "  File \"", middle = "\", line ", end = " in ";
  const std::size_t file_end = line.rfind(middle), number_end = line.find(end, file_end);
  if (!line.starts_with(start) || number_end == std::string::npos) return std::nullopt;
  return Frame{unescaped(line.substr(number_end + end.size())),
               {unescaped(line.substr(start.size(), file_end - start.size())),
                number_in<Index>(line.substr(file_end + middle.size()), 10)}};
}

class Parser {
 public:
  HostState read(std::string_view records) {
    for (RecordHead head{}; records.copy(reinterpret_cast<char*>(&head), sizeof head) == sizeof head;) {
      take(head.kind, records.substr(sizeof head, head.size));
      records.remove_prefix(std::min(sizeof head + head.size, records.size()));
    }
    for (auto& [pthread, frames] : python_) add({.stack = {std::move(frames)}});
    return state_;
  }

 private:
  void take(RecordHead::Kind kind, std::string_view bytes) {
    using enum RecordHead::Kind;
    if (kind == maps) unwinder_.emplace(std::string(bytes));
    if (kind == test) state_.test = test_id_in(std::string(bytes));
    if (kind == python) has_python_ = !(python_ = python_stacks_in(std::string(bytes))).empty();
    if (kind == thread) take_thread(bytes);
    if (kind == launch) state_.launches.push_back({layout::demangled(std::string(bytes))});
    if (state_.launches.empty() || !unwinder_) return;
    CallStack& origin = state_.launches.back().stack;
    if (kind == launch_python) origin.python = python_stacks_in(std::string(bytes))[0];
    if (kind != launch_native) return;
    std::vector<std::uint64_t> calls(bytes.size() / sizeof(std::uint64_t));
    bytes.copy(reinterpret_cast<char*>(calls.data()), calls.size() * sizeof(std::uint64_t));
    for (std::uint64_t& call : calls) --call;
    origin.native = unwinder_->frames_at(calls);
  }

  void take_thread(std::string_view bytes) {
    ThreadRecord record;
    if (bytes.copy(reinterpret_cast<char*>(&record), sizeof record) != sizeof record || !unwinder_) return;
    ThreadStack thread{record.id, layout::read_text(record.name), record.is_running != 0,
                       layout::read_text(record.call)};
    if (auto its = python_.extract(record.pthread)) thread.stack.python = std::move(its.mapped());
    // An interpreter's own frames say nothing, and its libraries' symbols take long to search.
    if (!thread.call.empty() || !has_python_)
      thread.stack.native = unwinder_->frames_at(unwinder_->calls_in(record.registers, bytes.substr(sizeof record)));
    add(std::move(thread));
  }

  void add(ThreadStack thread) {
    const auto same = std::ranges::find_if(state_.threads, [&](const ThreadStack& other) {
      return std::tie(other.name, other.is_running, other.call, other.stack) ==
             std::tie(thread.name, thread.is_running, thread.call, thread.stack);
    });
    if (same != state_.threads.end())
      ++same->alike;
    else
      state_.threads.push_back(std::move(thread));
  }

  HostState state_;
  std::optional<Unwinder> unwinder_;
  std::map<std::uint64_t, std::vector<Frame>> python_;
  bool has_python_ = false;
};

}  // namespace

std::map<std::uint64_t, std::vector<Frame>> python_stacks_in(const std::string& text) {
  constexpr std::string_view before_id = "hread 0x";
  std::map<std::uint64_t, std::vector<Frame>> stacks;
  std::istringstream lines(text);
  std::uint64_t thread = 0;
  for (std::string line; std::getline(lines, line);) {
    if (const std::optional<Frame> frame = python_frame_in(line))
      stacks[thread].push_back(*frame);
    else if (const std::size_t at = line.find(before_id); at != std::string::npos)
      thread = number_in<std::uint64_t>(std::string_view(line).substr(at + before_id.size()), 16);
  }
  return stacks;
}

std::string test_id_in(const std::string& variable) {
  return variable.substr(0, variable.ends_with(')') ? variable.rfind(" (") : std::string::npos);
}

std::optional<HostState> read_host_state(const std::string& socket) {
  const std::optional<std::string> records = read_to_the_end(detail::connect_to(socket), std::chrono::seconds(2));
  if (!records || records->empty()) return std::nullopt;
  return Parser().read(*records);
}

}  // namespace warpdog::host
