// Cooperative groups, libcu++ and inline PTX on the CPU executor.
#include <csignal>

#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;

TEST_SUITE("device") {
  TEST_CASE("pipelines: groups, libcu++, halves, PTX and graphs do what they do on a GPU") {
    for (const char* scenario : {"groups", "libcudacxx", "halves", "small_ptx", "graphs"})
      check_left_alone(run(watched({program("libraries"), scenario})));
    check_left_alone(run(watched({example("ring_buffer")})));
  }

  TEST_CASE("pipelines: random programs over all barriers and copies give the model's results") {
    const Outcome outcome = run(watched({program("random_barriers"), on_gpu ? "1000" : "60"}));
    check_left_alone(outcome);
    CHECK(has(outcome.out, "\n59: "));
  }
}

TEST_CASE("pipelines: correct ones hold under every schedule") {
  for (const Words& command : {Words{program("random_barriers"), "3"}, Words{program("libraries"), "libcudacxx"},
                               Words{program("pipelines"), "remote_arrival"}}) {
    const Outcome outcome = run(exploring(command, {"--smallest-gpu", "1", "--schedules", "24"}));
    CHECK_MESSAGE(outcome.code == 0, outcome);
  }
}

TEST_CASE("pipelines: each kind of wait gets its verdict") {
  check_mistakes(
      "pipelines",
      {
          {"leave_early", Kind::exited_early, proven, "warp 2 of block 1", "", "of block 1 arrived in round 2"},
          {"take_turns", Kind::unsignalled, proven, "", "warps 0-1 of block 0", "arrived in round 0"},
          {"copy_short", Kind::miscounted, proven, "", "", "48 bytes outstanding"},
          {"counted_tries", Kind::miscounted, inferred, "", "", "issued a copy in round 0"},
          {"run_ahead", Kind::unsignalled, proven, "", "thread 0 of block 0", "a phase that has already ended"},
          {"relay_pinned", Kind::unsignalled, inferred, "", "", "in pinned memory"},
          {"named_arrival", Kind::exited_early, proven, "warp 1 of block 0", "", "96 of 128"},
          {"grid_rounds", Kind::exited_early, proven, "block 2", "", "grid.sync()"},
          {"semaphore_kept", Kind::exited_early, proven, "thread 0 of block 1", "", "table_lock"},
          {"sync_in_branch", Kind::divergent_barrier, proven, "block 2", "", "threads 0-4 of block 2"},
      });
}

TEST_CASE("pipelines: the signal is the line of those who have come before, in any block of the cluster") {
  for (const auto& [scenario, due] : {std::pair("leave_early", "due from  warp 2 of block 1"),
                                      std::pair("named_arrival", "due from  warp 1 of block 0"),
                                      std::pair("remote_arrival", "due from  thread 7 of block 3")}) {
    const Outcome outcome = run(watched({program("pipelines"), scenario, "broken"}));
    const ReportedFinding finding = only_finding(outcome);
    REQUIRE(finding.signals.size() == 1);
    CHECK(outcome.report.source.at(finding.signals.front().site).ends_with("// due"));
    CHECK_MESSAGE(has(outcome.err, due), outcome);
  }
}

TEST_CASE("pipelines: a word in a peer's shared memory has its name, and is out of the host's reach") {
  check_left_alone(run(watched({program("pipelines"), "poll_peer"})));
  const Outcome outcome = run(watched({program("pipelines"), "poll_peer", "broken"}));
  CHECK(only_finding(outcome).certainty == proven);
  CHECK_MESSAGE(has(outcome.err, "ready of rank 0"), outcome);
}

TEST_CASE("pipelines: no block is blamed for a word that another kernel has written since it began") {
  for (const char* scenario : {"ring", "shared_flags"}) {
    check_left_alone(run(watched({program("pipelines"), scenario})));
    const ReportedFinding finding = only_finding(run(watched({program("pipelines"), scenario, "broken"})));
    CHECK(finding.kind == Kind::unsignalled);
    CHECK(finding.culprits.empty());
  }
}

TEST_CASE("pipelines: an arrival counts though its thread does not wait") {
  check_left_alone(run(watched({program("pipelines"), "many_arrivals"})));
  const Outcome slow = run(watched({program("pipelines"), "slow_cluster"}, {"--stall-warning", "100ms"}));
  CHECK_MESSAGE(slow.code == 0, slow);
  CHECK(has(slow.err, "warp 1 of block 0 at the cluster's barrier"));
}

TEST_CASE("pipelines: a divergent __syncthreads() may be let through, and traps with no watchdog") {
  const Words command = {program("pipelines"), "sync_in_branch", "broken"};
  const Outcome suppressed = run(watched(command, {"--suppress", "divergent-barrier"}));
  CHECK_MESSAGE(suppressed.code == 0, suppressed);
  const Outcome reported = run(watched(command, {"--on-stall", "report"}));
  CHECK(has(reported.out, "passed"));
  CHECK(reported.report.findings.size() == 1);
  const Outcome alone = run(command);
  CHECK(alone.code == 1);
  CHECK(has(alone.err, "block 2 of sync_in_branch are at different barriers"));
}

TEST_CASE("pipelines: a fault is reported with its thread, block and line") {
  const std::string source = contents_of(WARPDOG_SOURCE_DIR "/tests/programs/pipelines.cu");
  const auto check_fault = [&](const char* scenario, int code, const char* mark, const char* says) {
    const Outcome outcome = run({"sh", "-c", R"(ulimit -c 0; exec "$0" "$1")", program("pipelines"), scenario});
    const auto line = 1 + std::ranges::count(source.substr(0, source.find(mark)), '\n');
    INFO(outcome);
    CHECK(outcome.code == code);
    CHECK(has(outcome.err, says));
    CHECK(has(outcome.err, "  at " WARPDOG_SOURCE_DIR "/tests/programs/pipelines.cu:" + std::to_string(line) + "\n"));
  };
  check_fault("overrun", -SIGSEGV, "// overrun", "thread 5 of block (0, 2, 0) of overrun uses the bad address");
  check_fault("outlive_peer", 1, "// outlive_peer", "block 1 of outlive_peer uses the shared memory of rank 0");
  check_fault("copy_too_long", 1, "// copy_badly", "reaches 16 bytes beyond");
  check_fault("copy_odd_size", 1, "// copy_badly", "no multiple of 16");
  check_fault("not_cooperative", 1, "this_grid().sync()", "the launch is not cooperative");
}
