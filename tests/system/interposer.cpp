// The interposer leaves a program as it is, and says when it is passed by.
#include "tests/system/fake_gpu.hpp"

using namespace harness;
using namespace warpdog;

namespace {

const Words half_a_second = {"--kernel-timeout", "500ms"};

Outcome run_other_build(const char* name, Words steps, const Words& options, const Words& before = {}) {
  steps.insert(steps.begin(), {fake_driver() / name, "exported"});
  steps.insert(steps.begin(), before.begin(), before.end());
  return run(FakeGpu().with_driver(watched(steps, options)));
}

// Leaves only warpdog's directory, so that a RUNPATH decides.
const Words without_the_first_driver = {"sh", "-c", R"(LD_LIBRARY_PATH=${LD_LIBRARY_PATH%%:*} exec "$@")", "sh"};

}  // namespace

TEST_CASE("interposer: by default a launch gets no event of its own") {
  const FakeGpu sparse, timed;
  const Words steps = {"times:5000", "quick:0", "cuCtxSynchronize"};
  check_left_alone(sparse.run(steps));
  CHECK(sparse.events() < 5000 / 64);
  check_left_alone(timed.run(steps, half_a_second));
  CHECK(timed.events() >= 5000);
}

TEST_CASE("interposer: by default nothing stands before a dependent launch, but in a long chain") {
  const FakeGpu gpu;
  check_left_alone(gpu.run({"first:400", "dependent:1", "sleep:350", "times:250", "next:0", "cuCtxSynchronize"}));
  CHECK(gpu.events() == 0);
}

TEST_CASE("interposer: a stream is not touched once any thread has destroyed it, and its kernel is still found") {
  const Words steps = {"stream:4096", "dependent:1", "slow:900", "&cuStreamDestroy", "stream:0", "cuCtxSynchronize"};
  const Outcome outcome = FakeGpu().run(steps, {"--kernel-warning", "300ms"});
  CHECK_MESSAGE(outcome.code == 0, outcome);
  CHECK(outcome.report.findings.size() == 1);
  check_killed(FakeGpu().run(steps, half_a_second), "slow");
}

TEST_CASE("interposer: nothing is added to a capture or asked of it, however it has begun") {
  for (const char* begin : {"cuStreamBeginCapture", "cuStreamBeginCaptureInANewWay"}) {
    const Words steps = {"quick:5", begin, "times:300", "captured:100000", "sleep:400", "cuStreamEndCapture"};
    check_left_alone(FakeGpu().run(steps, {"--kernel-warning", "200ms"}));
    Words then_stuck = steps;
    then_stuck.insert(then_stuck.end(), {"times:1", "stuck:100000", "cuMemFree"});
    for (const char* route : {"exported", "looked_up"})
      check_killed(FakeGpu().run(then_stuck, half_a_second, route), "stuck");
  }
}

TEST_CASE("interposer: it has exactly the names that the driver has") {
  const Words names = {"?cuLaunchKernel", "?cuLaunchKernel_v2", "?cuLaunchKernel_ptsz", "?cuMemAlloc_v2",
                       "?cuFuncLoad",     "?cuOpenGate",        "?cuStreamSynchronize"};
  const Outcome outcome = FakeGpu().run(names);
  CHECK(outcome.out ==
        "?cuLaunchKernel 1\n?cuLaunchKernel_v2 0\n?cuLaunchKernel_ptsz 0\n?cuMemAlloc_v2 0\n?cuFuncLoad 1\n"
        "?cuOpenGate 1\n?cuStreamSynchronize 0\nversion 42\n");
}

TEST_CASE("interposer: a program gets the driver that it would have had, and is watched on it") {
  CHECK(run_other_build("fake_runpath", {}, {}).out == "version 42\n");
  CHECK(run_other_build("fake_runpath", {}, {}, without_the_first_driver).out == "version 41\n");
  check_killed(run_other_build("fake_runpath", {"stuck:100000", "cuMemFree"}, half_a_second, without_the_first_driver),
               "stuck");
}

TEST_CASE("interposer: on a driver that tells no names, a kernel keeps the timeout that names it") {
  const Words options = {"--kernel-timeout", "solve=off", "--kernel-timeout", "300ms"};
  check_left_alone(run_other_build("fake_runpath", {"solver:900", "cuMemFree"}, options, without_the_first_driver));
  check_left_alone(
      run_other_build("fake_runpath", {"one_handle:1", "solver:900", "cuMemFree"}, options, without_the_first_driver));
  check_killed(run_other_build("fake_runpath", {"scan:100000", "cuMemFree"}, options, without_the_first_driver),
               "scan");
}

TEST_CASE("interposer: a watch that is lost is said, once") {
  const Words steps = {"slow:1500", "cuMemFree"};
  const Words prepending = {"sh", "-c", R"(LD_LIBRARY_PATH=$0:$LD_LIBRARY_PATH "$@")", fake_driver()};
  for (const Outcome& outcome :
       {run_other_build("fake_rpath", steps, {}), run_other_build("fake_launches", steps, {}, prepending)}) {
    INFO(outcome);
    CHECK(outcome.code == 0);
    CHECK(has(outcome.err, "/libcuda.so.1 past warpdog"));
    CHECK(std::ranges::count(outcome.err, '\n') == 1);
  }
  CHECK(FakeGpu().run(steps).err.empty());
}

TEST_CASE("interposer: a colon in TMPDIR does not lose the watch") {
  const Scratch files;
  std::filesystem::create_directory(files / "a:b");
  check_killed(FakeGpu({"TMPDIR=" + (files / "a:b")}).run({"stuck:100000", "cuMemFree"}, half_a_second), "stuck");
}

TEST_CASE("interposer: it is on unless it is turned off, and a killed run's files are cleared by the next") {
  const FakeGpu gpu;
  const auto shell = [&](const char* script, const Words& options) {
    return run(gpu.with_driver(watched({"sh", "-c", script}, options)));
  };
  CHECK(has(shell("echo $LD_LIBRARY_PATH", {}).out, "warpdog-driver-"));
  CHECK(!has(shell("echo $LD_LIBRARY_PATH", {"--no-launch-log"}).out, "warpdog-driver-"));
  CHECK(shell("true", {"--no-launch-log", "--dump"}).code == 125);
  shell("kill -KILL 0", {});
  CHECK(!std::filesystem::is_empty(gpu.temporary / "."));
  shell("true", {});
  CHECK(std::filesystem::is_empty(gpu.temporary / "."));
}

TEST_CASE("interposer: a leak checker finds nothing of it") {
  const Words checked = {"env", "LD_PRELOAD=liblsan.so.0"};
  if (!run({checked[0], checked[1], "true"}).err.empty()) {
    skip("LeakSanitizer", "apt install liblsan0");
    return;
  }
  const Outcome outcome = run_other_build("fake_launches", {"a:5", "&b:5", "cuCtxSynchronize"}, half_a_second, checked);
  check_left_alone(outcome);
  CHECK(outcome.err == "");
}
