// The suite's own way to skip a test.
#include "instrumentation/system/environment.hpp"
#include "tests/system/harness.hpp"

using namespace harness;

TEST_CASE("skips: a test that skips a part and fails another has failed") {
  if (const std::string outcome = warpdog::environment("INNER_OUTCOME"); !outcome.empty()) {
    skip("nothing", "nothing");
    CHECK(outcome == "pass");
    return;
  }
  const auto inner = [](const std::string& outcome) {
    return run({"INNER_OUTCOME=" + outcome, std::filesystem::read_symlink("/proc/self/exe"), "-tc=skips: *"}).code;
  };
  CHECK(inner("pass") == exit_skipped);
  CHECK(inner("fail") == 1);
}
