// Kernels that know nothing of warpdog, timed through the interposer. The fake driver gives no samples here.
#include <fmt/core.h>

#include "tests/system/fake_gpu.hpp"

using namespace harness;
using namespace warpdog;

namespace {

const Words timeout = {"--kernel-timeout", "500ms", "--no-sampling"};
constexpr const char *blocking = "CUDA_LAUNCH_BLOCKING=1", *not_blocking = "CUDA_LAUNCH_BLOCKING=0";

Outcome on_driver_with(const Words& settings, const Words& steps) { return FakeGpu(settings).run(steps, timeout); }

// Of the report on a kernel of 5,000 blocks that hangs after these steps.
std::string basis_after(Words steps, const Words& settings = {}) {
  steps.insert(steps.end(), {"stuck:5000", "cuCtxSynchronize"});
  return check_killed(on_driver_with(settings, steps), "stuck").basis;
}

void check_route(const std::string& route, const std::string& kernel, const std::string& mode = not_blocking) {
  INFO(route);
  const Outcome healthy = run(watched({mode, program("unwatched"), route}, timeout));
  check_left_alone(healthy);
  CHECK(healthy.out == "cudaSuccess\n");
  check_killed(run(watched({mode, program("unwatched"), route, "broken"}, timeout)), kernel);
}

}  // namespace

TEST_CASE("overdue: a kernel is named and ended however the driver was reached") {
  for (const char* route : {"exported", "looked_up"}) {
    const Outcome outcome = FakeGpu().run({"quick:5", "_Z5stuckPi:100000", "later:5", "cuMemFree"}, timeout, route);
    const ReportedFinding finding = check_killed(outcome, "stuck");
    CHECK(finding.grid.x == 100000);
    CHECK(has(finding.summary, "the host is blocked in cuMemFree"));
    CHECK(has(finding.advice, "--dump"));
  }
}

TEST_CASE("overdue: the report gives the kernel's stream") {
  for (const char* mode : {not_blocking, blocking}) {
    CHECK(has(basis_after({"stream:4096", "stuck:1", "stream:0"}, {mode}), "nothing in the default stream"));
    CHECK(has(basis_after({"stream:2"}, {mode}), "nothing in its thread's default stream"));
    CHECK(has(basis_after({"stuck:1", "stream:4096"}, {mode}), "nothing in stream 0x1000 "));
  }
}

TEST_CASE("overdue: the report gives the occupancy of this launch, which is asked for once") {
  for (const char* mode : {not_blocking, blocking}) {
    CHECK(has(basis_after({"stuck:1", "threads:1024", "stuck:1"}, {mode, "FAKE_MOST_OCCUPANCIES=2"}),
              "at most 20 of its blocks at once (10 SMs x 2), so a wait for all of them cannot end"));
    CHECK(has(basis_after({"stuck:1", "shared:30000"}, {mode}), "(10 SMs x 3)"));
  }
  CHECK(basis_after({"threads:4", "shared:199"}).ends_with("at most 5000 of its blocks at once (10 SMs x 500)"));
}

TEST_CASE("overdue: a kernel is found though its occupancy comes late or never") {
  CHECK(has(basis_after({}, {"FAKE_OCCUPANCY_MS=150"}), "(10 SMs x 32)"));
  for (const char* trouble : {"FAKE_OCCUPANCY_MS=100000", "FAKE_OCCUPANCY_ERROR=1"})
    CHECK(basis_after({}, {trouble}).ends_with("cannot see inside it"));
  check_left_alone(on_driver_with({blocking, "FAKE_OCCUPANCY_MS=1000"}, {"quick:5"}));
}

TEST_CASE("overdue: past the limit of shapes a kernel still has its name, and earlier shapes their occupancy") {
  Words steps = {"stuck:0"};
  for (int bytes = 1; bytes < 16'384; ++bytes) steps.insert(steps.end(), {fmt::format("shared:{}", bytes), "stuck:0"});
  steps.insert(steps.end(), {"shared:20000", "stuck:0", "shared:30000"});
  CHECK(basis_after(steps, {"FAKE_MOST_OCCUPANCIES=16384"}).ends_with("cannot see inside it"));
  steps.emplace_back("shared:0");
  CHECK(has(basis_after(steps), "(10 SMs x 32)"));
}

TEST_CASE("overdue: a kernel is forgotten only when its context really ends") {
  check_killed(FakeGpu().run({"stuck:100000", "cuDevicePrimaryCtxRelease", "cuMemFree"}, timeout), "stuck");
  check_left_alone(FakeGpu().run({"stuck:900", "cuDevicePrimaryCtxReset", "cuMemFree"}, timeout));
}

TEST_CASE("overdue: the clock does not run while a kernel is queued or its stream waits") {
  const Outcome outcome = FakeGpu().run({"a:300", "a:300", "a:300", "wait:1000", "a:300", "cuCtxSynchronize"}, timeout);
  check_left_alone(outcome);
  CHECK(outcome.out == "version 42\n");
}

TEST_CASE("overdue: a handle that comes back after any thread's unload has its new name") {
  for (const char* unload : {"cuModuleUnload", "&cuModuleUnload"})
    check_killed(on_driver_with({}, {"one_handle:1", "old:5", "cuMemFree", unload, "stuck:100000", "cuMemFree"}),
                 "stuck");
}

TEST_CASE("overdue: a kernel is found while its thread takes turns between streams") {
  Words steps;
  for (int turn = 0; turn < 800; ++turn)
    steps.insert(steps.end(), {"stream:4096", turn == 700 ? "stuck:100000" : "a:0", "stream:8192", "b:0"});
  steps.emplace_back("cuMemFree");
  CHECK(has(check_killed(on_driver_with({}, steps), "stuck").basis, "stream 0x1000 "));
}

TEST_CASE("overdue: a kernel in the default stream of a thread that has ended is not hidden by the next thread's") {
  check_killed(on_driver_with({}, {"stream:2", "&stuck:100000", "&later:5", "cuMemFree"}), "stuck");
}

TEST_CASE("overdue: no event is used after its context has ended, whichever thread ended it") {
  for (const char* reset : {"cuDevicePrimaryCtxReset", "&cuDevicePrimaryCtxReset", "cuCtxDetach", "cuGreenCtxDestroy"})
    check_killed(on_driver_with({}, {"a:0", "a:0", "a:100", "cuMemFree", "a:0", reset, "stuck:100000", "cuMemFree"}),
                 "stuck");
}

TEST_CASE("overdue: no event is used after a green context has taken the primary one with it") {
  const Words steps = {"a:0", "a:0", "a:100", "cuMemFree", "a:0", "cuGreenCtxDestroy", "stuck:100000", "cuMemFree"};
  check_killed(on_driver_with({"FAKE_LAST_USER=1"}, steps), "stuck");
}

TEST_CASE("overdue: each launch of a dependent chain has its own time and name, whichever thread makes it") {
  check_left_alone(on_driver_with({}, {"dependent:1", "times:5", "link:300", "cuMemFree"}));
  check_killed(on_driver_with({}, {"dependent:1", "a:5", "stuck:100000", "b:5", "cuMemFree"}), "stuck");
  check_killed(on_driver_with({}, {"dependent:1", "a:5", "dependent:0", "&stuck:100000", "sleep:100000"}), "stuck");
}

TEST_CASE("overdue: a kernel is not charged for a wait that comes of the legacy stream") {
  const Words steps = {"stream:4096", "slow:1500",   "stream:6144", "quick:0",  "stream:0",
                       "fill:0",      "stream:6144", "quick:0",     "cuMemFree"};
  check_left_alone(FakeGpu().run(steps, {"--kernel-timeout", "slow=off", "--kernel-timeout", "500ms"}));
  check_left_alone(on_driver_with({}, {"a:5", "fill:1000", "&b:5", "&wait:1000", "c:5", "cuMemFree"}));
}

TEST_CASE("overdue: with no timeout, a warning does not pick one of several launches") {
  const Outcome outcome = FakeGpu().run({"a:1000", "b:0", "cuCtxDestroy"}, {"--kernel-warning", "300ms"});
  REQUIRE_MESSAGE(outcome.report.findings.size() == 1, outcome);
  CHECK(outcome.report.findings[0].kernel == "one of several kernels");
  CHECK(has(outcome.report.findings[0].summary, "the host is blocked in cuCtxDestroy"));
  CHECK(has(outcome.report.findings[0].basis, "2 launches are next in the default stream, the last of b"));
}

TEST_CASE("overdue: a kernel is found inside a launch that blocks, and only once it can run") {
  const ReportedFinding finding = check_killed(on_driver_with({blocking}, {"quick:5", "stuck:100000"}), "stuck");
  CHECK(has(finding.summary, "the host is blocked in cuLaunchKernel"));
  check_left_alone(on_driver_with({blocking}, {"a:300", "a:300", "wait:700", "a:100"}));
}

TEST_CASE("overdue: a kernel is found behind many short ones and before a full queue") {
  Words steps(3000, "short:0");
  steps[1300] = "stuck:100000";
  check_killed(FakeGpu().run(steps, timeout), "stuck");
}

TEST_CASE("overdue: with no timeout it gets a warning and goes on") {
  const Words steps = {"slow:1000", "cuCtxSynchronize"};
  const Outcome outcome = FakeGpu().run(steps, {"--kernel-warning", "200ms"});
  CHECK(outcome.code == 0);
  REQUIRE(outcome.report.findings.size() == 1);
  CHECK(outcome.report.findings[0].is_warning());
  CHECK(outcome.report.findings[0].evidence == Evidence::launch_log);
  CHECK(outcome.out == "version 42\n");
}

TEST_CASE("overdue: a pattern goes before the general timeout") {
  const Words options = {"--kernel-timeout", "solv=off", "--kernel-timeout", "300ms", "--kernel-timeout", "sort_*s=1h"};
  check_killed(FakeGpu().run({"my_solver:600", "sort_keys:600", "scan:100000", "cuCtxSynchronize"}, options), "scan");
}

TEST_CASE("overdue: with --on-stall report it is told and goes on") {
  const Outcome outcome =
      FakeGpu().run({"slow:1000", "cuCtxSynchronize"}, {"--kernel-timeout", "200ms", "--on-stall", "report"});
  CHECK(outcome.code == 124);
  CHECK(outcome.report.findings.size() == 1);
  CHECK(outcome.out == "version 42\n");
}

TEST_CASE("overdue: if no dump comes it is still reported and nothing is left behind") {
  const FakeGpu gpu;
  const Outcome outcome = gpu.run({"stuck:100000", "cuCtxSynchronize"}, {"--kernel-timeout", "200ms", "--dump"});
  check_killed(outcome, "stuck");
  CHECK(has(outcome.err, "can hide a memory fault"));
  CHECK(has(outcome.err, "there is no dump"));
  CHECK(gpu.run({"cuNoSuchCall"}, timeout).code < 0);
  CHECK(std::filesystem::is_empty(gpu.temporary / "."));
}

TEST_SUITE("device") {
  TEST_CASE("overdue: every launch route") {
    if (!has_real_driver()) return;
    for (const char* route :
         {"legacy",    "per_thread",         "cooperative", "cluster", "event_wait",     "host_function", "reset",
          "driver",    "driver_cooperative", "full_queue",  "idle",    "oversubscribed", "threads",       "crowd",
          "grid_sync", "own_event",          "detached",    "green",   "green_stream",   "alternating",   "reloaded"})
      check_route(route, "endless");
    check_route("graph", "a CUDA graph");
    check_route("early_trigger", "trigger_then_count");
    check_left_alone(run(watched({program("unwatched"), "dependent"})));
    CHECK(run(watched({program("unwatched"), "fault"}, timeout)).out == "cudaErrorIllegalAddress\n");
  }

  TEST_CASE("overdue: the stream and the occupancy are those that the program is told") {
    if (!has_real_driver()) return;
    for (const char* mode : {not_blocking, blocking}) {
      const Outcome outcome = run(watched({mode, program("unwatched"), "described", "broken"}, timeout));
      const std::string basis = check_killed(outcome, "endless").basis;
      const std::size_t between = outcome.out.find('\n');
      REQUIRE(between != std::string::npos);
      CHECK(has(basis, "nothing in stream " + outcome.out.substr(0, between) + " "));
      CHECK(has(basis, "at once (" + outcome.out.substr(between + 1) + ")"));
    }
  }

  TEST_CASE("overdue: launches that block") {
    if (!has_real_driver()) return;
    for (const char* route : {"legacy", "cluster", "host_function", "driver"}) check_route(route, "endless", blocking);
    check_route("graph", "a CUDA graph", blocking);
  }

  TEST_CASE("overdue: errors reach the program as they would bare") {
    if (!has_real_driver()) return;
    for (const char* route : {"fault", "refused"})
      for (const char* mode : {not_blocking, blocking}) {
        const Words command = {"env", mode, program("unwatched"), route};
        const Outcome bare = run(command);
        CHECK(bare.out.starts_with("cudaError"));
        CHECK(run(watched(command, timeout)).out == bare.out);
      }
  }

  TEST_CASE("overdue: a dump gives the line") {
    if (!has_real_driver()) return;
    const Outcome outcome =
        run(watched({program("unwatched"), "graph", "broken"}, {"--kernel-timeout", "500ms", "--dump"}));
    CHECK(check_killed(outcome, "endless").kind == Kind::unsignalled);
    CHECK(source_of(outcome).ends_with("// root"));
    const Outcome cooperative = run(watched({program("hangs"), "two_leave"}, {"--kernel-timeout", "500ms", "--dump"}));
    CHECK(text_of(check_killed(cooperative, "two_leave").culprits) == "blocks 1, 4");
  }

  TEST_CASE("overdue: a dump gives the line of a board's runaway") {
    if (!has_real_driver()) return;
    const Outcome outcome =
        run(watched({program("barriers"), "endless_search", "broken"}, {"--stall-timeout", "300ms", "--dump"}));
    INFO(outcome);
    CHECK(text_of(only_finding(outcome).culprits) == "block 2");
    CHECK(source_of(outcome).ends_with("// loop"));
    CHECK(has(outcome.err, "// root"));
  }

  TEST_CASE("overdue: not a kernel that shows progress") {
    if (!has_real_driver()) return;
    check_left_alone(run(watched({program("barriers"), "endless_loop"}, {"--kernel-timeout", "300ms"})));
  }
}
