// GCC starts each of its passes through this program when given `-no-integrated-cpp -wrapper warpdog-translate`.
// Before the pass that compiles preprocessed source, it translates that source in place, and before the
// assembler it speeds up the hooks in the assembly.
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <sstream>
#include <string_view>

#include "architecture.hpp"
#include "inline_hooks.hpp"
#include "translate.hpp"

namespace {

#ifdef __x86_64__
constexpr bool can_inline_hooks = true;
#else
constexpr bool can_inline_hooks = false;
#endif

void rewrite_file(const char* path, std::string (*rewrite)(std::string_view)) {
  std::ostringstream source;
  if (!(source << std::ifstream(path).rdbuf())) throw std::runtime_error(std::string("cannot read ") + path);
  const std::string translated = rewrite(source.str());
  if (!(std::ofstream(path) << translated << std::flush)) throw std::runtime_error(std::string("cannot write ") + path);
}

std::string warn_and_translate(std::string_view source) {
  std::fputs(warpdog::cpu::architecture_warning(source).c_str(), stderr);
  return warpdog::cpu::translate(source);
}

// Assembly that is the user's own source is left untouched.
bool is_kernel_code(const char* path) {
  std::ifstream assembly(path);
  for (std::string line; std::getline(assembly, line);)
    if (line.find("__sanitizer_cov_trace_pc") != std::string::npos) return true;
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: g++ -no-integrated-cpp -wrapper warpdog-translate ...\n", stderr);
    return 2;
  }
  try {
    for (int i = 2; i + 1 < argc; ++i)
      if (std::string_view(argv[i]) == "-fpreprocessed") rewrite_file(argv[i + 1], warn_and_translate);
    // Under -pipe there is no file, and the hooks stay calls.
    const std::string_view pass = argv[1], input = argv[argc - 1];
    if (can_inline_hooks && pass.ends_with("as") && input.ends_with(".s") && is_kernel_code(argv[argc - 1]))
      rewrite_file(argv[argc - 1], warpdog::cpu::inline_hooks);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
  execvp(argv[1], argv + 1);
  std::perror(argv[1]);
  return 127;
}
