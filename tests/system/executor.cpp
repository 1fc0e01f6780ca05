// Ordinary kernel source on the CPU executor.
#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;

TEST_SUITE("device") {
  TEST_CASE("executor: everyday CUDA does what it does on a GPU") {
    for (const char* scenario : {"kernels", "streams"}) check_left_alone(run(watched({program("language"), scenario})));
  }
}

TEST_CASE("executor: hand-written waits between blocks") {
  check_mistakes(
      "spins",
      {
          {"turn_skipped", Kind::exited_early, proven, "block 3", "", "the word at baton (it is 3"},
          {"counted_polls", Kind::exited_early, inferred, "block 4", "",
           "thread 0 of block 5 wrote it last, at spins.cu"},
          {"block_polls", Kind::exited_early, proven, "block 2", "", "allocation 1 + 8"},
          {"locks_crossed", Kind::cycle, proven, "thread 0 of blocks 0-1", "", "take the locks in one order"},
          {"lock_leaked", Kind::exited_early, proven, "thread 1 of block 0", "", "without releasing the spin lock"},
          {"lock_leaked_earlier", Kind::exited_early, proven, "thread 0 of block 0 of an earlier launch"},
          {"livelock", Kind::exited_early, inferred, "block 2"},
      });
}

TEST_CASE("executor: a hand-written barrier for too many blocks") {
  check_mistakes("spins",
                 {{"counter_too_large", Kind::never_scheduled, inferred, "blocks {0}-{1}", "", "holds 8 blocks"}});
}

TEST_CASE("executor: hand-written waits within a block") {
  check_mistakes("spins",
                 {
                     {"shared_lock_leaked", Kind::exited_early, proven, "thread 0 of block 1", "", "the word at lock"},
                     {"warp_split", Kind::divergent_barrier, proven, "threads 0-19 of block 0"},
                     {"list_with_a_loop", Kind::runaway, proven, "block 2", "", "the very same state"},
                 });
}

TEST_CASE("executor: nothing is proven while the host could still write") {
  check_mistakes("spins", {{"other_host_thread", Kind::unsignalled, inferred, ""},
                           {"host_polls", Kind::unsignalled, inferred, ""}});
}

TEST_CASE("executor: slow is not dead") {
  for (const char* scenario : {"slow", "stopped_peer"})
    check_left_alone(run(watched({program("spins"), scenario}, impatient)));
}

TEST_CASE("executor: a loop that never repeats itself takes a kernel timeout") {
  const Outcome outcome =
      run(watched({program("spins"), "overshoot", "broken"}, {"--kernel-timeout", "count_*=200ms"}));
  CHECK(only_finding(outcome).kind == Kind::runaway);
  CHECK(source_of(outcome).ends_with("// root"));
}

TEST_CASE("executor: with no watchdog a sure hang traps and says so") {
  const Outcome outcome = run({program("spins"), "turn_skipped", "broken"});
  CHECK(outcome.code == 1);
  CHECK(has(outcome.err, "relay is never going to finish"));
}

TEST_CASE("executor: the runaway that a board has found gets its line") {
  const Outcome outcome = run(watched({program("barriers"), "endless_search", "broken"}, impatient));
  CHECK(source_of(outcome).ends_with("// loop"));
}

TEST_CASE("executor: a run depends on its schedule alone") {
  std::set<std::string> trails;
  for (const std::string schedule : {"v1", "v1,seed=5,delays=1000", "v1,starts=4,seed=7,delays=64"}) {
    const std::string bare = run({"WARPDOG_CPU_SCHEDULE=" + schedule, program("schedules"), "trail"}).out;
    for (int i = 0; i < 4; ++i)
      CHECK(run(watched({program("schedules"), "trail"}, {"--schedule", schedule})).out == bare);
    trails.insert(bare);
  }
  CHECK(trails.size() == 3);
}

TEST_CASE("executor: what it cannot run fails to build and says why") {
  const Scratch files;
  const auto build = [&](const std::string& source) {
    return run({cpu_compiler(), "-c", files.write("k.cu", source), "-o", files / "k.o"});
  };
  const std::string helper =
      "__device__ inline int id() {\n int i; asm volatile(\"mov.u32 %0, %%smid;\" : \"=r\"(i) :: \"memory\");\n return "
      "i; }\n";
  CHECK(build(helper + "void rest() { asm volatile(\"nop;\"); }").code == 0);
  const Outcome ptx = build(helper + "__global__ void k(int* out) { *out = id(); }");
  CHECK(ptx.code != 0);
  CHECK(has(ptx.err, "k.cu:2"));
  CHECK(has(ptx.err, "cannot run inline PTX"));
  CHECK(has(build("#include <cooperative_groups.h>").err, "the CPU executor has no <cooperative_groups.h>"));
}
