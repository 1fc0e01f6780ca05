#include "instrumentation/model/site.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/erase.hpp>

namespace warpdog {
namespace {

bool is_users(const Site& site) {
  constexpr std::array libraries = {"/include/cuda/",   "/usr/include/",     "/usr/lib/",
                                    "/usr/local/cuda",  "/bin/../include/",  "/include/cccl/",
                                    "-linux/include/",  "/include/cutlass/", "/include/cute/",
                                    "/include/cub/",    "/include/warpdog/", "/include/cooperative_groups",
                                    "/triton/language/"};
  return std::ranges::none_of(libraries, [&](const char* part) { return site.file.find(part) != std::string::npos; });
}

}  // namespace

std::optional<Site> users_line(const std::vector<Site>& stack) {
  const auto outermost = std::find_if(stack.rbegin(), stack.rend(), is_users);
  if (outermost == stack.rend()) return std::nullopt;
  return *std::ranges::find(stack, outermost->file, &Site::file);
}

std::string short_name(std::string function) {
  boost::erase_all(function, "(anonymous namespace)::");
  if (function.starts_with("void ")) boost::erase_first(function, "void ");
  if (!function.ends_with(')')) return function;
  int depth = 0;
  for (std::size_t i = function.size(); i-- > 0;) {
    depth += static_cast<int>(function[i] == ')') - static_cast<int>(function[i] == '(');
    if (depth == 0) return function.substr(0, i);
  }
  return function;
}

}  // namespace warpdog
