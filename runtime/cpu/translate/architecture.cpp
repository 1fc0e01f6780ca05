#include "architecture.hpp"

#include <fstream>
#include <iomanip>
#include <regex>
#include <set>
#include <sstream>

namespace warpdog::cpu {
namespace {

// The preprocessor's marks for a system header end in 3, or in 3 4.
std::set<std::string> users_files(std::string_view source) {
  std::set<std::string> files;
  for (std::size_t at = 0; at < source.size();) {
    const std::string_view line = source.substr(at, source.find('\n', at) - at);
    at += line.size() + 1;
    if (!line.starts_with("# ") || line.ends_with(" 3") || line.ends_with(" 4")) continue;
    std::string file;
    if (long number = 0; std::istringstream(std::string(line.substr(1))) >> number >> std::quoted(file))
      files.insert(file);
  }
  return files;
}

}  // namespace

std::string architecture_warning(std::string_view source) {
  // <warpdog/cpu/runtime.hpp> has this if the macro is defined.
  if (source.find("has_architecture {") != std::string_view::npos) return "";
  static const std::regex asks(R"(^\s*#\s*if [^!]{0,80}__CUDA_ARCH__\s*[>=])");
  for (const std::string& file : users_files(source)) {
    std::ifstream text(file);
    long number = 1;
    for (std::string line; std::getline(text, line); ++number)
      if (line.find("__CUDA_ARCH__") != std::string::npos && std::regex_search(line, asks))
        return file + ":" + std::to_string(number) +
               ": warning: __CUDA_ARCH__ is not defined, so the CPU executor leaves this code out; -arch=sm_90 defines "
               "it\n";
  }
  return "";
}

}  // namespace warpdog::cpu
