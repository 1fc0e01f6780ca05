// GCC starts each of its passes through this program when given `-no-integrated-cpp -wrapper warpdog-translate`.
// Before the pass that compiles preprocessed source, it translates that source in place.
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <sstream>
#include <string_view>

#include "translate.hpp"

namespace {

void translate_file(const char* path) {
  std::ostringstream source;
  if (!(source << std::ifstream(path).rdbuf())) throw std::runtime_error(std::string("cannot read ") + path);
  const std::string translated = warpdog::cpu::translate(source.str());
  if (!(std::ofstream(path) << translated << std::flush)) throw std::runtime_error(std::string("cannot write ") + path);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: g++ -no-integrated-cpp -wrapper warpdog-translate ...\n", stderr);
    return 2;
  }
  try {
    for (int i = 2; i + 1 < argc; ++i)
      if (std::string_view(argv[i]) == "-fpreprocessed") translate_file(argv[i + 1]);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
  execvp(argv[1], argv + 1);
  std::perror(argv[1]);
  return 127;
}
