#include "instrumentation/model/host.hpp"

#include <algorithm>

namespace warpdog {
namespace {

bool has_any(const std::string& text, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return text.find(part) != std::string::npos; });
}

bool is_installed_python(const Frame& frame) {
  return frame.site.file.starts_with('<') ||
         has_any(frame.site.file, {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"});
}

// The CUDA runtime is mostly linked into the program, with names but no lines.
bool is_users_native(const Frame& frame) {
  if (frame.site.line != 0) return users_line({frame.site}).has_value();
  return !frame.function.empty() && !frame.function.starts_with("cuda") && !has_any(frame.function, {"cudart"}) &&
         !has_any(frame.library, {"/libcuda", "/libc.so", "/libstdc++", "/libpthread", "/ld-linux"});
}

}  // namespace

const Frame* users_frame(const CallStack& stack) {
  if (const auto own = std::ranges::find_if_not(stack.python, is_installed_python); own != stack.python.end())
    return &*own;
  if (!stack.python.empty()) return &stack.python.front();
  const auto with_line = std::ranges::find_if(
      stack.native, [](const Frame& frame) { return frame.site.line != 0 && is_users_native(frame); });
  const auto own = with_line != stack.native.end() ? with_line : std::ranges::find_if(stack.native, is_users_native);
  return own != stack.native.end() ? &*own : nullptr;
}

}  // namespace warpdog
