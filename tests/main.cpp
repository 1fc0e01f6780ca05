// With --gpu, the suite "device" uses the GPU programs in place of the CPU executor's, and is all that runs.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "tests/system/harness.hpp"

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  harness::on_gpu = std::find(argv, argv + argc, std::string_view("--gpu")) != argv + argc;
  if (harness::on_gpu) {
    context.addFilter("test-suite", "device");
    if (!harness::has_gpu()) {
      constexpr int skipped = 77;
      std::cout << "skipped: there is no GPU, or the GPU programs were not built\n";
      return skipped;
    }
  }
  return context.run();
}
