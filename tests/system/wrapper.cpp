// `warpdog run` stands between a command and whoever has started it, and neither is to notice.
#include <fmt/core.h>

#include <csignal>

#include "daemon/watch/process.hpp"
#include "tests/system/daemon.hpp"
#include "tests/system/fake_gpu.hpp"

using namespace harness;
using namespace warpdog;

namespace {

// It prints a line for each such signal, and ends at SIGUSR2. Signals of the real-time range are not merged.
Words counting(int signal) {
  return {"env", "--default-signal", warpdog_binary(), "run", "--", program("signal_counter"), std::to_string(signal)};
}

std::string hang() { return program("barriers") + " early_return broken"; }

}  // namespace

TEST_CASE("wrapper: a signal reaches the command once, whether it is sent to warpdog or to the group") {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGWINCH, SIGXCPU, SIGURG, SIGPIPE, SIGABRT, SIGRTMIN}) {
    INFO(signal);
    Running running(counting(signal));
    std::string expected = "ready\n";
    running.await(expected);
    for (const pid_t receiver : {-running.id(), running.id(), -running.id(), -running.id(), running.id()}) {
      kill(receiver, signal);
      running.await(expected += "got it\n");
      // The two processes of warpdog take a moment over it.
      usleep(60'000);
    }
    kill(running.id(), SIGUSR2);
    CHECK(running.finish().out == expected);
  }
}

TEST_CASE("wrapper: it stops and goes on with the command") {
  Running running(watched({"sh", "-c", "echo running $$; exec sleep 100"}));
  const pid_t command = program_of(running);
  kill(running.id(), SIGTSTP);
  CHECK(eventually([&] { return stat_of(command).state == 'T' && stat_of(running.id()).state == 'T'; }));
  kill(running.id(), SIGCONT);
  CHECK(eventually([&] { return stat_of(command).state != 'T'; }));
}

TEST_CASE("wrapper: a stop that is taken back at once, or ignored, leaves nothing stopped") {
  for (const bool to_group : {false, true}) {
    Running running(watched({"sh", "-c", "echo running $$; sleep 0.5"}));
    (void)program_of(running);
    for (const int signal : {SIGTSTP, SIGCONT}) {
      kill(to_group ? -running.id() : running.id(), signal);
      usleep(to_group ? 100 : 10'000);
    }
    CHECK(running.finish().code == 0);
  }
  Running deaf(watched({"sh", "-c", "trap '' TSTP; echo running $$; sleep 0.3; exit 3"}));
  (void)program_of(deaf);
  kill(deaf.id(), SIGTSTP);
  CHECK(deaf.finish().code == 3);
}

TEST_CASE("wrapper: a signal from the command to its parent goes on to warpdog's") {
  const Outcome outcome =
      run({"sh", "-c", "trap 'echo ready' USR1; \"$0\" run -- sh -c 'kill -USR1 $PPID; sleep 0.3'; echo $?",
           warpdog_binary()});
  CHECK(outcome.out == "ready\n0\n");
}

TEST_CASE("wrapper: after SIGKILL to warpdog, the command's timeout still holds") {
  Running running(
      watched({"sh", "-c", fmt::format("echo running $$; sleep 0.5; {} straggler broken; echo over", program("jobs"))},
              impatient));
  (void)program_of(running);
  kill(running.id(), SIGKILL);
  CHECK(has(running.await("over"), "block 2 runs on"));
}

TEST_CASE("wrapper: a hang in a process that outlives the command fails the run or, if it comes late, is still told") {
  CHECK(text_of(only_finding(run(watched({"sh", "-c", fmt::format("(sleep 0.2; {}) &", hang())}))).culprits) ==
        "block 5");
  const Scratch files;
  Running late(
      watched({"sh", "-c", fmt::format("(while [ ! -e {} ]; do sleep 0.1; done; {}) &", files / "go", hang())}));
  REQUIRE(eventually([&] { return late.has_ended(); }));
  (void)files.write("go", "");
  CHECK(has(late.await("(warpdog report "), "block 5 returned"));
}

TEST_CASE("wrapper: what a nested run finds is in the outer report too, and is told once") {
  const Outcome outcome = run(watched({"sh", "-c", fmt::format("{} run -- {}; true", warpdog_binary(), hang())}));
  CHECK(text_of(only_finding(outcome).culprits) == "block 5");
  CHECK(outcome.err.find("deadlock in") == outcome.err.rfind("deadlock in"));
}

TEST_CASE("wrapper: a TMPDIR that is missing or cannot be written to changes nothing") {
  for (const char* setting : {"TMPDIR=/no/such/directory", "TMPDIR=/proc", "TMPDIR=/dev/null"})
    check_killed(FakeGpu({setting}).run({"stuck:100000", "cuMemFree"}, {"--kernel-timeout", "300ms"}), "stuck");
}

TEST_CASE("wrapper: with no HOME, the store is not in the current directory") {
  const Outcome outcome =
      run({"env", "-u", "HOME", "-u", "XDG_STATE_HOME", "-u", "WARPDOG_STORE", warpdog_binary(), "report", "none"});
  CHECK_MESSAGE(has(outcome.err, "nor a report in /"), outcome);
}

TEST_CASE("wrapper: a file that cannot be brought up to date does not say that nothing was found") {
  const Scratch files;
  const Outcome outcome = run(
      {"bash", "-c",
       fmt::format(
           "set -o pipefail; (ulimit -S -f 1; exec {} run --json {} -- sh -c 'ulimit -S -f unlimited; {}') 2>&1 | cat",
           warpdog_binary(), files / "out.json", hang())});
  CHECK(outcome.code == 124);
  CHECK_MESSAGE(has(outcome.out, "cannot write " + files / "out.json"), outcome);
  CHECK(contents_of(files / "out.json").empty());
}

TEST_CASE("wrapper: top does not wait for a daemon that is stopped") {
  const TestDaemon daemon;
  kill(daemon.running->id(), SIGSTOP);
  REQUIRE(eventually([&] { return stat_of(daemon.running->id()).state == 'T'; }));
  const Outcome outcome = daemon.ask({"top", "--once"});
  CHECK(outcome.code == 125);
  CHECK(has(outcome.err, "is stopped"));
}
