#include "symbols.hpp"

#include <backtrace.h>

#include <string_view>

namespace warpdog::cpu {
namespace {

void ignore(void* /*data*/, const char* /*message*/, int /*error*/) {}

backtrace_state* program() {
  static backtrace_state* const state = backtrace_create_state(nullptr, 1, ignore, nullptr);
  return state;
}

bool is_ours(std::string_view file) {
  return file.find("/cpu/executor/") != std::string_view::npos ||
         file.find("/include/warpdog/cpu/") != std::string_view::npos ||
         file.find("/include/c++/") != std::string_view::npos ||
         file.find("/include/boost/context/") != std::string_view::npos;
}

}  // namespace

std::optional<Symbol> symbol_around(const void* at) {
  std::optional<Symbol> symbol;
  backtrace_syminfo(
      program(), reinterpret_cast<uintptr_t>(at),
      [](void* found, uintptr_t /*address*/, const char* name, uintptr_t first, uintptr_t /*size*/) {
        if (name != nullptr) *static_cast<std::optional<Symbol>*>(found) = {name, reinterpret_cast<const char*>(first)};
      },
      ignore, &symbol);
  return symbol;
}

std::vector<SourceLine> lines_of(const Trace& trace) {
  std::vector<SourceLine> lines;
  const auto add = [](void* found, uintptr_t /*pc*/, const char* file, int line, const char* /*function*/) {
    if (file != nullptr && !is_ours(file)) static_cast<std::vector<SourceLine>*>(found)->push_back({file, line});
    return 0;
  };
  for (const std::uintptr_t after_the_call : trace)
    if (after_the_call != 0) backtrace_pcinfo(program(), after_the_call - 1, add, ignore, &lines);
  return lines;
}

}  // namespace warpdog::cpu
