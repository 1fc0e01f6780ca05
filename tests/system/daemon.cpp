// The daemon, and the commands that talk to it.
#include "tests/system/daemon.hpp"

#include <fmt/core.h>

#include <list>
#include <random>
#include <regex>
#include <set>
#include <thread>

#include "instrumentation/system/environment.hpp"

using namespace harness;
using namespace warpdog;

namespace {

Words hanging() { return {program("jobs"), "on_signal", "broken"}; }

bool matches(const std::string& text, const char* pattern) { return std::regex_search(text, std::regex(pattern)); }

// The status line and the body.
std::string get(const TestDaemon& daemon, const std::string& path) {
  std::smatch port;
  REQUIRE(std::regex_search(daemon.log, port, std::regex("http://127.0.0.1:([0-9]+)")));
  return run({"bash", "-c",
              fmt::format(R"(exec 3<>/dev/tcp/127.0.0.1/{}; printf 'GET {} HTTP/1.1\r\nHost: x\r\n\r\n' >&3; cat <&3)",
                          port.str(1), path)})
      .out;
}

// Ranks 0 to 3, which are all watched before any goes on. Rank `absent` never launches.
Report stall_ranks(const std::string& odd, const std::string& absent) {
  TestDaemon daemon;
  std::list<Running> ranks;
  for (const std::string rank : {"0", "1", "2", "3"})
    ranks
        .emplace_back(daemon.with({"WARPDOG_JOB=train", "RANK=" + rank, "ODD_RANK=" + odd,
                                   "GO=" + (daemon.files / (rank == absent ? "never" : "go")), program("jobs"),
                                   "on_signal", "broken"}))
        .await("ready");
  (void)daemon.files.write("go", "");
  REQUIRE(eventually([&] { return std::ranges::count_if(ranks, &Running::has_ended) == (absent.empty() ? 4 : 3); }));
  const std::vector<Report> reports = daemon.reports();
  REQUIRE(reports.size() == 1);
  REQUIRE(reports[0].processes.size() == 4);
  const std::string text = daemon.ask({"report", "last"}).out;
  CHECK_MESSAGE(has(text, "job       rank 2 (process") == (odd + absent == "2"), text);
  return reports[0];
}

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("daemon: it ends a hang, and tells the program where the report is") {
    TestDaemon daemon;
    check_left_alone(run(daemon.with({program("jobs"), "on_signal"})));
    const Outcome hung = run(daemon.with(hanging()));
    CHECK(hung.code == 1);
    const std::vector<Report> reports = daemon.reports();
    REQUIRE(reports.size() == 1);
    CHECK(text_of(reports[0].findings.at(0).culprits) == "block 1");
    CHECK_MESSAGE(has(hung.err, "warpdog report " + reports[0].id), hung);
    const Outcome stopped = daemon.stop();
    CHECK(stopped.code == 0);
    CHECK(has(stopped.err, "block 1 returned"));
    CHECK(stopped.err.ends_with("stopped\n"));
  }

  TEST_CASE("daemon: a program finds it again after a restart") {
    TestDaemon daemon;
    Running running(daemon.with({"GO=" + (daemon.files / "go"), program("jobs"), "on_signal", "broken"}));
    running.await("ready");
    daemon.stop(SIGKILL);
    (void)daemon.files.write("go", "");
    daemon.start();
    CHECK(has(running.finish().err, "exited-early: block 1"));
    CHECK(daemon.reports().size() == 1);
  }

  TEST_CASE("daemon: top shows progress and waits, and a program that is killed in a stall leaves a report") {
    TestDaemon daemon;
    {
      const Running busy(daemon.with({program("jobs"), "busy"}));
      CHECK(eventually([&] { return matches(daemon.shows("jobs"), " running +6 +[1-9]"); }));
    }
    Running stalled(daemon.with({program("jobs"), "straggler", "broken"}));
    const std::string table = daemon.shows("suspect"), id = std::to_string(stalled.id());
    CHECK_MESSAGE(matches(table, " 4 +1 +3 +0 +0 +straggle\n"), table);
    const Report now = report_in(daemon.ask({"inspect", "--format", "json", id}).out);
    CHECK(text_of(now.findings.at(0).culprits) == "block 2");
    CHECK(has(daemon.ask({"inspect", "--dump", id}).err, "not started with dumps armed"));
    CHECK(daemon.reports().empty());

    kill(stalled.id(), SIGKILL);
    daemon.running->await("ended from outside");
    const std::vector<Report> reports = daemon.reports();
    REQUIRE(reports.size() == 1);
    CHECK(reports[0].findings.size() == 1);
    CHECK(reports[0].findings.at(0).action == Action::interrupted);
    CHECK(text_of(reports[0].findings.at(0).culprits) == "block 2");
  }

  TEST_CASE("daemon: the stalls of one job are one report, with what each process is doing") {
    const Report odd = stall_ranks("2", "");
    CHECK(odd.findings.size() == 4);
    CHECK(has(odd.processes.at(2).state, "other_exchange"));
    // The others have not waited for it.
    const Peer absent = stall_ranks("", "2").processes.at(2);
    CHECK((absent.state == "running no kernel" && !absent.differs));
    CHECK(std::ranges::none_of(stall_ranks("", "").processes, &Peer::differs));
  }
}

TEST_CASE("daemon: a program needs no variable to find it") {
  // In a network namespace, so that the name is not that of the user's own daemon.
  if (run({"unshare", "-rn", "true"}).code != 0) {
    skip("user namespaces", "sysctl kernel.unprivileged_userns_clone=1");
    return;
  }
  const Outcome outcome = run({"unshare", "-rn", "sh", "-c",
                               R"(unset WARPDOG_SOCKET; "$0" daemon & "$1" on_signal broken; kill $!; wait $!)",
                               warpdog_binary(), program("jobs")});
  CHECK(outcome.code == 0);
  CHECK_MESSAGE(has(outcome.err, "block 1 returned"), outcome);
}

TEST_CASE("daemon: there is one at a socket, which may be a file") {
  TestDaemon daemon;
  CHECK(has(daemon.ask({"daemon"}).err, "a watchdog is there already"));
  daemon.stop();
  CHECK(has(daemon.ask({"top"}).err, "no watchdog is running"));
  daemon.socket = daemon.files / "socket";
  daemon.start();
  daemon.stop(SIGKILL);
  daemon.start();
  CHECK(has(run(daemon.with(hanging())).err, "block 1 returned"));
}

TEST_CASE("daemon: of 256 clients, exactly the 32 that hang are reported and ended") {
  TestDaemon daemon;
  std::list<Running> clients;
  std::set<int> hung, reported;
  for (int i = 0; i < 256; ++i) {
    const bool hangs = i % 8 == 3;
    const Running& client =
        clients.emplace_back(daemon.with({fmt::format("WARPDOG_JOB={}", i % 20), "GO=" + (daemon.files / "go"),
                                          program("jobs"), "on_signal", hangs ? "broken" : ""}));
    if (hangs) hung.insert(client.id());
  }
  for (const Running& client : clients) client.await("ready");
  CHECK(eventually([&] { return std::ranges::count(daemon.ask({"top"}).out, '\n') == 257; }));
  (void)daemon.files.write("go", "");
  for (Running& client : clients) CHECK(client.finish().code == (hung.contains(client.id()) ? 1 : 0));
  for (const Report& report : daemon.reports())
    for (const ReportedFinding& finding : report.findings) CHECK(reported.insert(finding.process).second);
  CHECK(reported == hung);
}

TEST_CASE("daemon: SIGKILL at 200 random moments tears no report, and loses none that was announced") {
  TestDaemon daemon;
  // Each job hangs until some daemon ends it, however slow the machine. --foreground lets it end with the test.
  const char* const script = R"(
    for job in 1 2 3; do
      while :; do WARPDOG_JOB=$job timeout --foreground -s KILL 30 "$0" on_signal broken; done &
    done; wait)";
  const Running load(daemon.with({"bash", "-c", script, program("jobs")}));
  std::mt19937 random(1);
  std::string logs;
  for (int round = 0; round < 200; ++round) {
    // Every fourth is killed just after a report, and the others at any time.
    if (round % 4 == 0) daemon.running->await("report saved");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % (round % 4 == 0 ? 5000 : 100'000)));
    logs += daemon.stop(SIGKILL).err;
    daemon.start();
  }
  daemon.stop();
  CHECK(daemon.ask({"list", "--all"}).err.empty());
  std::set<std::string> saved;
  for (const Report& report : daemon.reports()) saved.insert(report.id);
  const std::regex announcement(R"(warpdog report ([0-9a-f]{8})\))");
  CHECK(saved.size() >= 50);
  for (auto id = std::sregex_iterator(logs.begin(), logs.end(), announcement); id != std::sregex_iterator(); ++id)
    CHECK(saved.contains(id->str(1)));
}

TEST_CASE("daemon: its health check fails during a stall") {
  TestDaemon daemon({"--metrics", "0", "--on-stall", "report"});
  CHECK(get(daemon, "/health").starts_with("HTTP/1.1 200"));
  CHECK(get(daemon, "/other").starts_with("HTTP/1.1 404"));
  CHECK(get(daemon, "/" + std::string(20'000, 'a')).empty());
  {
    const Running stalled(daemon.with(hanging()));
    daemon.running->await("left running");
    CHECK(get(daemon, "/health").starts_with("HTTP/1.1 503"));
    const std::string figures = get(daemon, "/metrics");
    CHECK(has(figures, "\nwarpdog_processes{state=\"stalled\"} 1\n"));
    CHECK(has(figures, "\nwarpdog_findings_total{kind=\"exited-early\",severity=\"error\"} 1\n"));
    CHECK(has(daemon.ask({"inspect", std::to_string(stalled.id())}).out, "block 1 returned"));
  }
  CHECK(eventually([&] { return get(daemon, "/health").starts_with("HTTP/1.1 200"); }));
  CHECK(daemon.reports().size() == 1);
  CHECK(!has(TestDaemon().log, "http"));
  CHECK(has(run({"WARPDOG_SOCKET=" + daemon.socket + "2", warpdog_binary(), "daemon", "--metrics", "port"}).err,
            "is not a port"));
}

TEST_CASE("daemon: a job that is started with the variables from env can be inspected, and no other") {
  TestDaemon daemon;
  const std::string fake = build_directory() / "tests/fake_driver";
  const Words stuck = {fake + "/fake_launches", "exported", "stuck:100000", "cuCtxSynchronize"};
  const std::string path = fmt::format("LD_LIBRARY_PATH={}:{}", fake, environment("LD_LIBRARY_PATH"));
  const Running bare(daemon.with({"sleep", "100"}));
  Running job(daemon.with({path, "bash", "-c", R"sh(eval "$("$0" env --dump --job "it's mine")" && exec "$@")sh",
                           warpdog_binary(), stuck[0], stuck[1], stuck[2], stuck[3]}));
  daemon.shows("stuck");
  CHECK(has(daemon.ask({"inspect", "it's mine"}).out, ": running stuck"));

  const Outcome refused = daemon.ask({"inspect", std::to_string(bare.id())});
  CHECK(refused.code == 125);
  CHECK(has(refused.err, "is not watched"));

  const Outcome dumped = daemon.ask({"inspect", "--dump", "it's mine"});
  CHECK_MESSAGE(has(dumped.out, "stall in stuck"), dumped);
  CHECK(has(dumped.out, "there is no dump"));
  CHECK(job.finish().code == -SIGKILL);
  CHECK(!bare.has_ended());
}

TEST_SUITE("device") {
  TEST_CASE("doctor: it says what works") {
    const TestDaemon daemon;
    const Outcome outcome = daemon.ask({"doctor"});
    INFO(outcome);
    CHECK(outcome.code == 0);
    CHECK(matches(outcome.out, "ok +daemon"));
    CHECK(matches(outcome.out, "ok +store"));
    if (on_gpu) CHECK(matches(outcome.out, "ok +pinned memory"));
    const std::string without = run({"WARPDOG_STORE=/dev/null/x", warpdog_binary(), "doctor"}).out;
    CHECK(matches(without, "no +daemon .*`warpdog daemon`"));
    CHECK(matches(without, "no +store .*WARPDOG_STORE"));
  }
}
