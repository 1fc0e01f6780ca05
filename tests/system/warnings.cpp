// What is said about runs that pass.
#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;

namespace {

ReportedFinding only_warning(const Outcome& outcome) {
  INFO(outcome);
  CHECK(outcome.code == 0);
  REQUIRE(outcome.report.findings.size() == 1);
  CHECK(outcome.report.findings[0].is_warning());
  return outcome.report.findings[0];
}

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("warnings: locks that are taken in both orders") {
    const Words command = {program("sync_usage"), "two_orders", "broken"};
    const Outcome outcome = run(watched(command));
    const ReportedFinding finding = only_warning(outcome);
    CHECK(finding.kind == Kind::lock_order);
    CHECK(finding.summary == R"(mutexes "from" and "to" are taken in both orders)");
    CHECK(has(outcome.err, "// first"));
    CHECK(has(outcome.err, "// second"));
    CHECK(run(watched(command, {"--fail-warnings"})).code == 124);
    check_left_alone(run(watched(command, {"--suppress", "lock-order"})));
    CHECK(only_warning(run(watched({program("sync_usage"), "ring", "broken"}))).chain.size() == 5);
    CHECK(only_warning(run(watched({program("sync_usage"), "gated_ring", "broken"}))).chain.size() == 3);
    for (const char* scenario : {"two_orders", "ring", "gated_ring", "later_locks", "safe_orders"})
      check_left_alone(run(watched({program("sync_usage"), scenario})));
  }

  TEST_CASE("warnings: a launch that is too large for the smallest GPU") {
    const Words command = {program("sync_usage"), "grid_size", "broken"};
    const Outcome outcome = run(watched(command, {"--smallest-gpu", "3"}));
    CHECK(only_warning(outcome).summary == "this launch needs 4 SMs, and the smallest GPU to support has 3");
    CHECK(source_of(outcome).ends_with("// root"));
    check_left_alone(run(watched(command)));
    check_left_alone(run(watched(command, {"--smallest-gpu", "4"})));
    check_left_alone(run(watched({program("sync_usage"), "grid_size"}, {"--smallest-gpu", "1"})));
  }

  TEST_CASE("warnings: jitter shows up code that relies on luck") {
    CHECK(run(watched({program("sync_usage"), "lucky", "broken"})).code == 0);
    CHECK(
        has(run(watched({program("sync_usage"), "lucky", "broken"}, {"--jitter", "1"})).err, "expected no stale read"));
    check_left_alone(run(watched({program("sync_usage"), "lucky"}, {"--jitter", "1"})));
    for (const char* scenario : {"shapes", "reductions"})
      check_left_alone(run(watched({program("launches"), scenario}, {"--jitter", "0"})));
  }
}

TEST_CASE("warnings: a GPU's name brings the size of its SMs") {
  const Words command = {"WARPDOG_CPU_SMS=30", program("schedules"), "wide_barrier"};
  CHECK(only_warning(run(watched(command, {"--smallest-gpu", "t4"}))).summary ==
        "this launch needs 41 SMs, and the T4 has 40");
  check_left_alone(run(watched(command, {"--smallest-gpu", "40"})));
  CHECK(has(run(watched(command, {"--smallest-gpu", "T5"})).err, "nor one of T4, "));
}
