#include "instrumentation/sass/nvdisasm.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <boost/algorithm/string/trim.hpp>

#include "instrumentation/system/files.hpp"
#include "instrumentation/system/spawn.hpp"

namespace warpdog::sass {

std::string find_nvdisasm() { return find_toolkit_program("nvdisasm"); }

std::variant<Listing, Gap> disassemble(const std::string& nvdisasm, Bytes image,
                                       const std::vector<std::size_t>& symbols) {
  constexpr int cannot_run = 126, not_found = 127;  // as `timeout` exits
  constexpr std::size_t longest_quote = 300;
  const Captured ran = capture({"timeout", "-v", "-s", "KILL", "60", nvdisasm, "-c", "-gi", "-ndf", "-fun",
                                fmt::format("{}", fmt::join(symbols, ",")), "/dev/stdin"},
                               {image.data(), image.size()});
  if (ran.status == 0) return parse_listing(ran.out);
  if (WIFEXITED(ran.status) && (WEXITSTATUS(ran.status) == cannot_run || WEXITSTATUS(ran.status) == not_found))
    return Gap{.kind = Gap::Kind::disassembler_missing, .quote = nvdisasm};
  const std::string errors = boost::trim_copy(ran.err);
  return Gap{.kind = Gap::Kind::disassembler_failed, .quote = errors.substr(errors.rfind('\n') + 1, longest_quote)};
}

}  // namespace warpdog::sass
