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

TEST_CASE("executor: blocks that reach their wait late are not blamed") {
  check_mistakes("spins", {{"late_arrivals", Kind::exited_early, proven, "block 5"},
                           {"late_warps", Kind::exited_early, proven, "block 5"}});
}

TEST_CASE("executor: a ticket lock names the thread whose ticket is being served") {
  check_mistakes("spins", {{"ticket_kept", Kind::exited_early, proven, "thread 0 of block 5", "", "without releasing"},
                           {"ticket_dropped", Kind::exited_early, proven, "thread 0 of block 5"},
                           {"ticket_taken_twice", Kind::cycle, proven, "thread 0 of block 5"}});
  const ReportedFinding counting =
      only_finding(run(watched({program("spins"), "ticket_kept_counting", "broken"}, {"--kernel-timeout", "300ms"})));
  CHECK(text_of(counting.culprits) == "thread 0 of block 5");
  // The first holder of an earlier launch did release it.
  CHECK(only_finding(run(watched({program("spins"), "tickets_half_reset", "broken"}))).culprits.empty());
}

TEST_CASE("executor: a compare-and-swap that is retried on a NaN waits for nobody") {
  check_mistakes("spins", {{"swaps_nan", Kind::runaway, proven, "blocks 1-3"},
                           {"awaits_number", Kind::exited_early, proven, "block 1"}});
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

TEST_CASE("executor: a host that polls a stream or an event hides no hang, and may still end the wait") {
  check_mistakes("spins", {{"queries_often", Kind::exited_early, inferred, "block 3"},
                           {"queries_seldom", Kind::exited_early, inferred, "block 3"},
                           {"queries_event", Kind::exited_early, inferred, "block 3"}});
  check_left_alone(run(watched({program("spins"), "queries_then_signals"})));
}

TEST_CASE("executor: slow is not dead") {
  for (const char* scenario : {"slow", "stopped_peer"})
    check_left_alone(run(watched({program("spins"), scenario}, impatient)));
}

// A search is the strictest judge, since it ends a livelock as well as a proven hang.
static void check_never_ended(const char* scenario) {
  INFO(std::string(scenario));
  const Outcome searched = run(exploring({program("long_loops"), scenario}, {"--schedules", "2", "--no-shrink"}));
  CHECK_MESSAGE(searched.code == 0, searched);
  const Outcome alone = run({"WARPDOG_TRAP_AFTER=300ms", program("long_loops"), scenario});
  CHECK_MESSAGE(alone.code == 0, alone);
}

static void check_runaway(const char* scenario, Certainty certainty) {
  INFO(std::string(scenario));
  const Words patience = certainty == proven ? Words{} : impatient;
  const ReportedFinding finding = only_finding(run(watched({program("long_loops"), scenario, "broken"}, patience)));
  CHECK(finding.kind == Kind::runaway);
  CHECK(finding.certainty == certainty);
}

TEST_CASE("executor: a new combination of old values is progress") {
  for (const char* scenario : {"shared_digits", "global_digits"}) {
    check_never_ended(scenario);
    check_runaway(scenario, inferred);
  }
  check_never_ended("block_digits");
  for (const char* scenario : {"lane_digits", "thread_digits"}) {
    check_never_ended(scenario);
    check_runaway(scenario, proven);
  }
}

TEST_CASE("executor: a write through the C library is progress, unless it changes nothing") {
  for (const char* scenario :
       {"memcpy", "memmove", "mempcpy", "memccpy", "bcopy", "memset", "strcpy", "stpcpy", "strncpy", "stpncpy",
        "strcat", "strncat", "std::copy", "builtin_memcpy", "checked_memcpy", "checked_strcpy"})
    check_never_ended(scenario);
  for (const char* scenario : {"memcpy", "strcpy", "checked_memcpy"}) check_runaway(scenario, proven);
}

TEST_CASE("executor: a fortified build's writes count too") {
  const Scratch files;
  const std::string source = files.write("k.cu", R"(
    __global__ void drain(char* items, char* spare, int size) {
      while (*items != 0) memcpy(spare, items + 1, size), strcpy(items, spare);
    }
    int main() {
      char* both = static_cast<char*>(memset(calloc(40'000, 1), 'a', 19'000));
      drain<<<1, 1>>>(both, both + 20'000, 19'000);
      return cudaDeviceSynchronize();
    })");
  REQUIRE(run({cpu_compiler(), "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2", source, "-o", files / "k"}).code == 0);
  check_left_alone(run(watched({files / "k"})));
}

TEST_CASE("executor: a write that has no hook is progress") {
  check_never_ended("returned_struct");
  check_left_alone(run(watched({program("long_loops"), "returned_struct"}, impatient)));
  for (const char* scenario : {"printed_to_device", "printed_to_static"}) {
    check_never_ended(scenario);
    check_runaway(scenario, proven);
  }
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

TEST_CASE("executor: a kernel's threads run in the same order however its host polls") {
  const auto trail = [](const char* scenario) {
    return run({"WARPDOG_CPU_SCHEDULE=v1,seed=5,delays=1000", program("schedules"), scenario}).out;
  };
  CHECK(has(trail("trail"), "passed"));
  CHECK(trail("polled_trail") == trail("trail"));
}

TEST_CASE("executor: what it cannot run fails to build and says why") {
  const Scratch files;
  const auto build = [&](const std::string& source) {
    return run({cpu_compiler(), "-c", files.write("k.cu", source), "-o", files / "k.o"});
  };
  const std::string helper =
      "__device__ inline int id() {\n int i; asm volatile(\"lop3.b32 %0, 1, 2, 3, 4;\" : \"=r\"(i) :: \"memory\");\n "
      "return "
      "i; }\n";
  CHECK(build(helper + "void rest() { asm volatile(\"nop;\"); }").code == 0);
  const Outcome ptx = build(helper + "__global__ void k(int* out) { *out = id(); }");
  CHECK(ptx.code != 0);
  CHECK(has(ptx.err, "k.cu:2"));
  CHECK(has(ptx.err, "cannot run the PTX instruction lop3.b32"));
  CHECK(has(build("#include <mma.h>").err, "the CPU executor has no <mma.h>"));
}

TEST_CASE("executor: the user's headers and names come before its own") {
  const Scratch files;
  (void)files.write("mma.h", "inline float rsqrtf(float) { return 7; }\ninline int max(int, int) { return 8; }\n");
  const std::string host = files.write("host.cpp", "int min = 9;\nint nine() { return min; }\n");
  const std::string kernels = files.write("k.cu", R"(
    #include <mma.h>
    int nine();
    int main() { return rsqrtf(4) + max(1, 2) + nine() + min(0, 3); })");
  const Outcome built = run({cpu_compiler(), "-O0", "-I" + (files / "."), kernels, host, "-o", files / "k"});
  REQUIRE_MESSAGE(built.code == 0, built);
  CHECK(run({files / "k"}).code == 7 + 8 + 9);
}

TEST_CASE("executor: code for an architecture is built with -arch, and otherwise left out with a warning") {
  const Scratch files;
  const std::string source =
      files.write("k.cu", "\n#if __CUDA_ARCH__ >= 900\nstatic_assert(false, \"kept\");\n#endif\n");
  const Outcome plain = run({cpu_compiler(), "-fsyntax-only", source});
  CHECK(plain.code == 0);
  CHECK(has(plain.err, "k.cu:2: warning: __CUDA_ARCH__ is not defined"));
  const Outcome hopper = run({cpu_compiler(), "-fsyntax-only", "-arch=sm_90a", source});
  CHECK(has(hopper.err, "kept"));
  CHECK(!has(hopper.err, "is not defined"));
}
