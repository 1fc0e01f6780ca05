// With --gpu, the suite "device" uses the GPU programs in place of the CPU executor's, and is all that runs.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "tests/system/harness.hpp"

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  harness::on_gpu = std::find(argv, argv + argc, std::string_view("--gpu")) != argv + argc;
  if (harness::on_gpu) {
    context.addFilter("test-suite", "device");
    if (!harness::has_gpu()) {
      harness::skip("a GPU", harness::on_a_gpu);
      return harness::exit_skipped;
    }
  }
  // CTest runs one test at a time, but for the whole suite on the GPU.
  const int status = context.run();
  return status == 0 && harness::has_skipped && !harness::on_gpu ? harness::exit_skipped : status;
}
