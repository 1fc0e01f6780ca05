// Jobs of several ranks and nodes, on a fake driver and a fake NCCL.
#include <fmt/format.h>
#include <netinet/in.h>

#include <csignal>
#include <list>

#include "daemon/report/json.hpp"
#include "instrumentation/system/files.hpp"
#include "tests/system/fake_gpu.hpp"
#include "tests/system/recorded.hpp"

using namespace harness;
using namespace warpdog;

namespace {

constexpr const char* all_reduce = "@AllReduce:100000 cuCtxSynchronize";
const Words brief = {"--stall-timeout", "1500ms"};

// One rank, whose steps after three all-reduces are in STEPS_1 for rank 1, and in STEPS for the others. Only rank 1
// is on the GPU that the sampler sees.
std::string rank_script(int size) {
  return fmt::format(R"(r=${{RANK:-$OMPI_COMM_WORLD_RANK}}; [ $r = 1 ] && STEPS=$STEPS_1 || FAKE_STATE=$FAKE_STATE$r
      exec {} exported nccl:{} times:3 @AllReduce:0 times:1 cuCtxSynchronize sleep:100 $STEPS)",
                     (fake_driver() / "fake_launches").string(), size);
}

// As torchrun does, it ends all ranks once one fails.
Words launcher(int size, const std::string& ranks) {
  return {
      "bash", "-c",
      R"(exec 2>/dev/null; trap 'kill $(jobs -p); wait; exit 1' TERM; for r in $1; do (RANK=$r sh -c "$0" & trap 'kill $!' TERM; wait $! || kill $$) & done; wait)",
      rank_script(size), ranks};
}

Outcome job_of_four(const std::string& odd, const Words& options = brief, const std::string& others = all_reduce,
                    Words settings = {}) {
  settings.insert(settings.end(), {"STEPS=" + others, "STEPS_1=" + odd});
  return run(FakeGpu(settings).with_driver(watched(launcher(4, "0 1 2 3"), options)));
}

ReportedFinding verdict_of(const Report& report, Kind kind, const std::string& summary) {
  REQUIRE_FALSE(report.findings.empty());
  const ReportedFinding& verdict = report.findings.front();
  CHECK(verdict.kind == kind);
  CHECK(verdict.summary == summary);
  CHECK(std::ranges::count_if(report.findings, [](const ReportedFinding& each) { return is_of_ranks(each.kind); }) ==
        1);
  CHECK(std::ranges::count_if(report.processes, &Peer::differs) == 1);
  CHECK(report.processes.at(0).rank == "1");
  return verdict;
}

std::string free_address() {
  const detail::descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return fmt::format("NCCL_RAS_ADDR=localhost:{}", ntohs(address.sin_port));
}

std::string recorded_ras(const std::string& name) {
  return "FAKE_RAS=" WARPDOG_SOURCE_DIR "/tests/fake_driver/" + name + ".json";
}

// Rank 0 of two, which learns nothing from the profiler.
Words lone_rank(const std::string& answer, const std::string& address, const FakeGpu& gpu) {
  Words command = gpu.with_driver(watched({"sh", "-c", rank_script(2)}, brief));
  command.insert(command.begin(), {"RANK=0", "NCCL_PROFILER_PLUGIN=none", answer, address,
                                   std::string("STEPS=serve_ras say_running ") + all_reduce});
  return command;
}

constexpr const char* rank_1_is_missing = "rank 1 never entered all-reduce 4, which ranks 0, 2-3 wait in";

}  // namespace

TEST_CASE("ranks: one that is blocked or busy on the host, or dead, is named with the collective") {
  for (const auto& [steps, says] : std::map<std::string, std::string>{
           {"sleep:100000", "on the host, with no kernel running"}, {"spin:100000", "busy"}, {"", "dead"}}) {
    const Outcome outcome = job_of_four(steps);
    INFO(outcome);
    CHECK(outcome.code == 124);
    CHECK(outcome.report.findings.size() == 1);
    const ReportedFinding verdict = verdict_of(outcome.report, Kind::missing_rank, rank_1_is_missing);
    CHECK(has(verdict.ranks.at(0).text, says));
    CHECK(verdict.ranks.at(1).site.file.ends_with("launches.cpp"));
    CHECK(verdict.ranks.at(0).site.file.ends_with("launches.cpp") == steps.starts_with("sleep"));
  }
}

TEST_CASE("ranks: a deadlock in one rank's kernel is proven, and the ranks that wait for it are its victims") {
  const Recorded dumps;
  const Outcome outcome = job_of_four(std::string("k:100000 ") + all_reduce, {"--nvdisasm", replayed_nvdisasm},
                                      all_reduce, {"FAKE_SAMPLES=" + dumps.path("pipeline"), dumps.listings()});
  INFO(outcome);
  const ReportedFinding verdict = verdict_of(outcome.report, Kind::missing_rank, rank_1_is_missing);
  REQUIRE(outcome.report.findings.size() == 2);
  CHECK(verdict.is_proven());
  CHECK(verdict.site == outcome.report.findings[1].site);
  CHECK(verdict.ranks.at(0).text.starts_with("stuck in "));
}

TEST_CASE("ranks: one that has called another collective, or with another size, is named") {
  const std::string rest = "ranks 0, 2-3 are in all-reduce 4";
  for (const auto& [steps, summary] : std::map<std::string, std::string>{
           {"@Broadcast:100000 cuCtxSynchronize", "rank 1 is in broadcast 1, while " + rest},
           {"@Broadcast:0 sleep:100000",
            "rank 1 called broadcast 1 in place of all-reduce 4, which ranks 0, 2-3 wait in"},
           {std::string("elements:7 ") + all_reduce,
            "rank 1 is in all-reduce 4 of 7 x ncclFloat32, while " + rest + " of 1024 x ncclFloat32"}}) {
    const Outcome outcome = job_of_four(steps);
    INFO(outcome);
    verdict_of(outcome.report, Kind::collective_mismatch, summary);
  }
}

TEST_CASE("ranks: a receive waits only for its peer") {
  const Outcome outcome = run(FakeGpu({"STEPS_1=sleep:100000", "STEPS=elements:1 @Recv:100000 cuCtxSynchronize"})
                                  .with_driver(watched(launcher(3, "0 1"), brief)));
  INFO(outcome);
  verdict_of(outcome.report, Kind::missing_rank, "rank 1 never entered a receive, which rank 0 waits in");
}

TEST_CASE("ranks: one that is only late gets one warning, which is taken back, and the job passes") {
  const Outcome outcome =
      job_of_four("sleep:6000 @AllReduce:0", {"--stall-warning", "1s"}, "@AllReduce:6000 cuCtxSynchronize sleep:1500");
  INFO(outcome);
  CHECK(outcome.code == 0);
  CHECK(outcome.report.findings.size() == 1);
  const ReportedFinding verdict =
      verdict_of(outcome.report, Kind::missing_rank, "rank 1 has not entered all-reduce 4, which ranks 0, 2-3 wait in");
  CHECK((verdict.is_warning() && verdict.has_resumed));
  CHECK(outcome.err.find("no longer stands") == outcome.err.rfind("no longer stands"));
}

TEST_CASE("ranks: a warning stands for as long as any rank is in its wait, and a later hang is told too") {
  const std::string script = rank_script(4);
  const Outcome partly = run(FakeGpu({"STEPS_1=sleep:100000"})
                                 .with_driver(watched({"sh", "-c", R"(
      RANK=0 STEPS="elements:1 @Recv:4000 cuCtxSynchronize sleep:100000" sh -c "$0" & a=$!; RANK=1 sh -c "$0" & b=$!
      RANK=2 STEPS="elements:1 @Recv:100000 cuCtxSynchronize" sh -c "$0" & sleep 6; echo over >&2; kill $a $b $!; wait)",
                                                       script},
                                                      {"--stall-warning", "1s"})));
  CHECK_MESSAGE(
      (has(partly.err, "rank 1 has not entered") && partly.err.find("no longer stands") > partly.err.find("over\n")),
      partly);

  const Outcome twice = job_of_four("sleep:9000", {"--stall-timeout", "1s", "--on-stall", "report"},
                                    "@AllReduce:4000 cuCtxSynchronize @Broadcast:4000 cuCtxSynchronize");
  CHECK_MESSAGE((has(twice.err, "entered all-reduce 4") && has(twice.err, "entered broadcast 1")), twice);
}

TEST_CASE("ranks: those of an earlier command of the run have no part in a later one") {
  const Words first = launcher(4, "0 1 2 3");
  const Outcome outcome = run(
      FakeGpu({"NCCL_PROFILER_PLUGIN=none"})
          .with_driver(watched(
              {"sh", "-c", R"(bash -c "$0" "$1" "0 1 2 3"; STEPS="$2" STEPS_1=sleep:100000 bash -c "$0" "$1" "0 1")",
               first[2], first[3], all_reduce},
              brief)));
  INFO(outcome);
  verdict_of(outcome.report, Kind::missing_rank, "rank 1 never entered the all-reduce, which rank 0 waits in");
}

TEST_CASE("nodes: the verdict of an earlier run in the same directory is not told again") {
  const Scratch files;
  const Words options = {"--stall-timeout", "1s", "--kernel-timeout", "1s", "--evidence-dir", files / "evidence"};
  CHECK(job_of_four("sleep:100000", options).code == 124);
  sleep(2);
  // It has never used a GPU, and answers all the same.
  const Running silent(watched({"sh", "-c", "echo running $$; exec sleep 100"}, options));
  const pid_t sleeper = program_of(silent);
  check_killed(FakeGpu().run({"stuck:100000", "cuMemFree"}, options), "stuck");
  const std::string merged = run({warpdog_binary(), "report", files / "evidence"}).out;
  CHECK_MESSAGE((has(merged, "stall in stuck") && has(merged, "another run") && !has(merged, "no evidence has come")),
                merged);
  kill(sleeper, SIGKILL);
}

TEST_CASE("ranks: nobody is blamed when all have entered, and a timeout that names NCCL goes first") {
  const Outcome outcome = job_of_four(all_reduce);
  INFO(outcome);
  CHECK(std::ranges::none_of(outcome.report.processes, &Peer::differs));
  CHECK(has(outcome.err, "ranks 0-3 are in all-reduce 4, and no rank is known to be missing"));
  const char* slow = "@AllReduce:2500 cuCtxSynchronize";
  check_left_alone(job_of_four(slow, {"--stall-timeout", "1s", "--kernel-timeout", "nccl*=1m"}, slow));
}

TEST_CASE("ranks: a job whose waiting rank is ended by somebody else keeps its verdict") {
  const Outcome outcome = job_of_four("sleep:100000", {}, std::string("|sleep:3500+abort ") + all_reduce);
  INFO(outcome);
  const ReportedFinding verdict = verdict_of(outcome.report, Kind::missing_rank, rank_1_is_missing);
  CHECK(verdict.action == Action::interrupted);
  CHECK(has(verdict.ranks.at(0).text, "on the host"));
}

TEST_CASE("ranks: NCCL's RAS service tells of a rank on another node") {
  for (const auto& [answer, says] :
       std::map<std::string, std::string>{{"ras_behind", "no evidence but NCCL's counts"}, {"ras_dead", "dead"}}) {
    const FakeGpu gpu;
    const Outcome outcome = run(lone_rank(recorded_ras(answer), free_address(), gpu));
    INFO(outcome);
    REQUIRE(outcome.report.findings.size() == 1);
    CHECK(outcome.report.findings[0].summary.starts_with("rank 1 never entered "));
    CHECK(has(outcome.report.findings[0].ranks.at(0).text, says));
  }
}

TEST_CASE("ranks: a RAS service that is silent, malformed or shared with another job gives a thinner report") {
  const Scratch files;
  const auto check_thinner = [](const std::string& answer, const std::string& address, const char* says) {
    const FakeGpu gpu;
    const Outcome outcome = run(lone_rank(answer, address, gpu));
    CHECK_MESSAGE((check_killed(outcome, "ncclDevKernel_AllReduce_RING_LL").kind == Kind::runaway &&
                   has(outcome.report.notes.at(0), says)),
                  outcome);
  };
  check_thinner("FAKE_RAS=" + (files / "none"), free_address(), "does not answer");
  check_thinner("FAKE_RAS=" + files.write("cut", R"({"communicators": [{"ranks": [{"host": 1)"), free_address(),
                "not the JSON");
  const std::string shared = free_address();
  const FakeGpu gpu;
  const Running stranger(gpu.with_driver({shared, recorded_ras("ras_dead"), fake_driver() / "fake_launches", "exported",
                                          "serve_ras", "say_running", "sleep:100000"}));
  stranger.await("running");
  check_thinner(recorded_ras("ras_behind"), shared, "not watched here");
}

TEST_CASE("nodes: under mpirun each rank has a watchdog, and their evidence merges to one verdict") {
  if (!is_installed("mpirun")) return;
  const Scratch files;
  const std::string directory = files / "evidence";
  // Rank 0 serves RAS, with a recorded answer.
  const FakeGpu gpu({std::string("STEPS=serve_ras ") + all_reduce, "STEPS_1=sleep:100000", recorded_ras("ras_behind"),
                     free_address(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"});
  const Outcome outcome =
      run(gpu.with_driver({"mpirun", "--oversubscribe", "-n", "2", warpdog_binary(), "run", "--stall-timeout", "1500ms",
                           "--evidence-dir", directory, "--", "sh", "-c", rank_script(2)}));
  const std::string summary = "rank 1 never entered all-reduce 4, which rank 0 waits in";
  INFO(outcome);
  CHECK(has(outcome.err, summary));
  const Report merged = report_in(run({warpdog_binary(), "report", "--format", "json", directory}).out);
  CHECK(has(verdict_of(merged, Kind::missing_rank, summary).ranks.at(0).text, "on the host"));
  CHECK(merged.notes.empty());
}

TEST_CASE("nodes: one that its launcher ends leaves evidence, and one that leaves none is named, as are other files") {
  const Scratch files;
  const std::string directory = files / "evidence";
  const FakeGpu gpu({std::string("STEPS=say_running ") + all_reduce, "STEPS_1=say_running sleep:100000"});
  std::list<Running> nodes;
  for (const char* ranks : {"0", "1", "2"})
    nodes.emplace_back(gpu.with_driver(watched(launcher(4, ranks), {"--evidence-dir", directory})));
  std::vector<pid_t> programs;
  for (const Running& node : nodes) programs.push_back(program_of(node));
  for (const pid_t id : {nodes.back().id(), programs.back()}) kill(id, SIGKILL);
  sleep(2);
  nodes.pop_back();
  for (Running& node : nodes) kill(node.id(), SIGTERM);
  for (Running& node : nodes) node.finish();
  (void)files.write("evidence/cut.json", R"({"format": 1, "findings": [)");
  (void)files.write("evidence/notes.txt", "mine");
  (void)files.write(
      "evidence/old.json",
      to_json(Report{.processes = {{.process = 1, .rank = "7", .doing = {.memberships = {{"0x1", 7, 8}}}}},
                     .node = "old"}));
  last_write_time(std::filesystem::path(files / "evidence/old.json"),
                  std::filesystem::file_time_type::clock::now() - std::chrono::hours(1));

  const Outcome outcome = run({warpdog_binary(), "report", "--format", "json", directory});
  INFO(outcome);
  const Report merged = report_in(outcome.out);
  CHECK(merged.findings.at(0).summary.ends_with("entered all-reduce 4, which rank 0 waits in"));
  CHECK(merged.findings.at(0).ranks.at(0).ranks == only(1));
  const std::string notes = fmt::format("{}", fmt::join(merged.notes, "\n"));
  for (const char* part : {", with rank 2", "no node has watched rank 3", "half written, or no report: cut.json",
                           "no node's evidence: notes.txt", "another run: old.json"})
    CHECK_MESSAGE(has(notes, part), notes);
  CHECK(has(run({warpdog_binary(), "report", files / "."}).err, "with no evidence"));
}
