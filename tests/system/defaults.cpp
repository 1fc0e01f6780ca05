// Without a timeout from the user, only a proof ends a job.
#include <fmt/core.h>

#include <csignal>

#include "tests/system/daemon.hpp"

using namespace harness;
using namespace warpdog;

namespace {

const Words wary = {"--stall-warning", "300ms"};

ReportedFinding check_warned_and_passed(const Outcome& outcome, const std::string& option) {
  INFO(outcome);
  CHECK(outcome.code == 0);
  REQUIRE(outcome.report.findings.size() == 1);
  const ReportedFinding& finding = outcome.report.findings.front();
  CHECK(finding.is_warning());
  CHECK(finding.action == Action::none);
  CHECK(finding.would_end == option);
  CHECK(finding.has_resumed);
  CHECK(has(outcome.err, "left running; " + option + " would end it"));
  CHECK(has(outcome.err, "has moved again or ended"));
  CHECK(has(outcome.report.notes.back(), "has moved again or ended"));
  return finding;
}

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("defaults: a silent block gets a warning with the whole diagnosis, and finishes") {
    const Scratch files;
    const Outcome outcome =
        run(watched({program("jobs"), "straggler"}, {"--stall-warning", "300ms", "--junit", files / "tests.xml"}));
    const ReportedFinding finding = check_warned_and_passed(outcome, "--stall-timeout");
    CHECK(text_of(finding.culprits) == "block 2");
    CHECK(outcome.report.source.at(finding.waiters.at(0).site).ends_with("// root"));
    CHECK(has(contents_of(files / "tests.xml"), R"(failures="0")"));
    CHECK(run(watched({program("jobs"), "straggler"}, {"--stall-warning", "300ms", "--fail-warnings"})).code == 124);
  }

  TEST_CASE("defaults: with no option at all, that takes 30 s and the job goes on") {
    Running running(watched({program("jobs"), "straggler", "broken"}));
    CHECK(has(running.await("left running"), "warning in straggle<<<4, 32>>>: block 2 runs on"));
    CHECK(run({"sleep", "1"}).code == 0);
    CHECK_FALSE(running.has_ended());
    kill(running.id(), SIGTERM);
    CHECK(running.finish().report.findings.at(0).diagnosed_ms >= 30'000);
  }

  TEST_CASE("defaults: a run that is interrupted while a warning stands keeps the diagnosis") {
    for (const int signal : {SIGTERM, SIGKILL}) {
      const Scratch files;
      Running running(watched({program("jobs"), "straggler", "broken"},
                              {"--stall-warning", "300ms", "--junit", files / "tests.xml"}));
      running.await("left running");
      REQUIRE(eventually([&] { return has(contents_of(files / "tests.xml"), R"(failures="1")"); }));
      kill(-running.id(), signal);
      const Outcome outcome = running.finish();
      INFO(outcome);
      CHECK(outcome.code == -signal);
      REQUIRE(outcome.report.findings.size() == 1);
      CHECK(outcome.report.findings[0].action == Action::interrupted);
      CHECK(text_of(outcome.report.findings[0].culprits) == "block 2");
      CHECK_FALSE(has(outcome.err, "moved again"));
    }
  }

  TEST_CASE("defaults: a warning that was taken back hides no later hang at its line") {
    Running running(watched({program("jobs"), "slow_then_dead"}, wary));
    running.await("has moved again or ended");
    REQUIRE(eventually([&] {
      const std::string said = running.await("");
      return said.find("left running", said.find("has moved again")) != std::string::npos;
    }));
    kill(running.id(), SIGTERM);
    const Outcome outcome = running.finish();
    INFO(outcome);
    REQUIRE(outcome.report.findings.size() == 2);
    CHECK(outcome.report.findings[0].has_resumed);
    CHECK(outcome.report.findings[1].action == Action::interrupted);
  }

  TEST_CASE("defaults: progress excuses a kernel from the general timeout, but not from one that names it") {
    check_left_alone(run(watched({program("jobs"), "solver"}, {"--kernel-timeout", "300ms"})));
    const ReportedFinding finding =
        only_finding(run(watched({program("jobs"), "solver", "broken"}, {"--kernel-timeout", "solve=300ms"})));
    CHECK(finding.kind == Kind::runaway);
    CHECK(short_name(finding.kernel) == "solve");
  }

  TEST_CASE("defaults: a kernel timeout ends a stall on a board with the board's diagnosis") {
    const Outcome outcome = run(watched({program("jobs"), "straggler", "broken"}, {"--kernel-timeout", "3s"}));
    CHECK(text_of(only_finding(outcome).culprits) == "block 2");
    CHECK(has(outcome.err, "longer than --kernel-timeout allows"));
  }

  TEST_CASE("defaults: with no watchdog a waiter says where it waits, once, and goes on") {
    const Outcome outcome = run({"WARPDOG_WARN_AFTER=300ms", program("jobs"), "straggler"});
    INFO(outcome);
    CHECK(outcome.code == 0);
    CHECK(has(outcome.err, "for 0.3 s, and nothing has progressed; it may only be slow, so it goes on"));
    CHECK(std::ranges::count(outcome.err, '\n') == 1);
  }

  TEST_CASE("defaults: the daemon warns the program, and stays healthy") {
    const TestDaemon daemon(wary);
    const Outcome outcome = run(daemon.with({program("jobs"), "straggler"}));
    CHECK(outcome.code == 0);
    CHECK_MESSAGE(has(outcome.err, "warpdog: warning: runaway: block 2 runs on"), outcome);
    daemon.running->await("has moved again or ended");
  }
}

TEST_CASE("defaults: a host that answers late is waited for") {
  const Outcome outcome = run(watched({program("spins"), "late_host"}, wary));
  CHECK(check_warned_and_passed(outcome, "--stall-timeout").kind == Kind::unsignalled);
  CHECK(source_of(outcome).ends_with("// root"));
}

TEST_CASE("defaults: a kernel that runs long on the executor gets a warning that says where") {
  const Outcome outcome = run(watched({program("spins"), "late_host"}, {"--kernel-warning", "300ms"}));
  check_warned_and_passed(outcome, "--kernel-timeout");
  CHECK(source_of(outcome).ends_with("// root"));
}

TEST_CASE("defaults: a livelock is not proven, so it is ended only by a timeout or a search") {
  Running running(watched({program("spins"), "livelock", "broken"}, wary));
  running.await("left running");
  CHECK_FALSE(running.has_ended());
  CHECK(run(exploring({program("spins"), "livelock", "broken"}, {"--no-shrink", "--budget", "20s"})).code == 124);
}

TEST_CASE("defaults: a worker that is left waiting is no failure, unless the command fails") {
  const Scratch files;
  const auto after_worker = [&](const char* rest) {
    return run(watched({"sh", "-c", fmt::format("{} idle_worker; {}", program("spins"), rest)},
                       {"--junit", files / "tests.xml", "--fail-warnings"}));
  };
  check_left_alone(after_worker("sleep 0.5"));
  CHECK(has(contents_of(files / "tests.xml"), R"(failures="0")"));
  CHECK(only_finding(after_worker("false")).action == Action::interrupted);
}

TEST_CASE("defaults: a worker that is left waiting does not spoil the stored warning of another process") {
  const Scratch store;
  const std::string where = "WARPDOG_STORE=" + store / "reports";
  Words command =
      watched({"sh", "-c", fmt::format("{0} late_host & sleep 0.2; {0} idle_worker; wait", program("spins"))}, wary);
  command.insert(command.begin(), where);
  REQUIRE(run(command).code == 0);
  CHECK(has(run({where, warpdog_binary(), "report", "--format", "junit", "last"}).out, R"(failures="0")"));
}

TEST_CASE("defaults: with no watchdog, a poll on the executor is spoken of, and traps only on request") {
  const Outcome warned = run({"WARPDOG_WARN_AFTER=300ms", program("spins"), "late_host"});
  CHECK(warned.code == 0);
  CHECK_MESSAGE(has(warned.err, "spins.cu:138 for 0.3 s, and nothing has progressed; it may only be slow"), warned);
  Running livelocked({"WARPDOG_WARN_AFTER=300ms", program("spins"), "livelock", "broken"});
  livelocked.await("so it goes on");
  const Outcome trapped = run({"WARPDOG_TRAP_AFTER=300ms", program("spins"), "livelock", "broken"});
  CHECK(trapped.code == 1);
  CHECK_MESSAGE(has(trapped.err, "nothing has progressed; trapping"), trapped);
}
