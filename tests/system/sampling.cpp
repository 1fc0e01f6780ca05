// Plain `warpdog run` on code that knows nothing of it, with a fake debugger interface that replays recorded dumps.
#include <csignal>
#include <list>
#include <random>
#include <thread>

#include "instrumentation/system/files.hpp"
#include "tests/system/fake_gpu.hpp"
#include "tests/system/recorded.hpp"

using namespace harness;
using namespace warpdog;

namespace {

// A GPU that shows this dump for as long as it has work.
class Replay {
 public:
  explicit Replay(const std::string& dump, Words settings = {}) : gpu(with(dump, std::move(settings))) {}

  [[nodiscard]] Words command(const Words& steps, Words options = {}) const {
    options.insert(options.end(), {"--nvdisasm", replayed_nvdisasm});
    return gpu.command(steps, options);
  }

  [[nodiscard]] Outcome run(const Words& steps, const Words& options = {}) const {
    return harness::run(command(steps, options));
  }

 private:
  [[nodiscard]] Words with(const std::string& dump, Words settings) const {
    settings.insert(settings.end(), {"FAKE_SAMPLES=" + recorded_.path(dump), recorded_.listings()});
    return settings;
  }

  Recorded recorded_;

 public:
  FakeGpu gpu;
};

const Words for_ever = {"k:100000", "cuCtxSynchronize"};
// The first sample comes with the warning.
const Words soon = {"--kernel-warning", "500ms"};

ReportedFinding ended(const Outcome& outcome) {
  REQUIRE_MESSAGE((outcome.code == 124 && outcome.report.findings.size() == 1), outcome);
  return outcome.report.findings.front();
}

void check_only_warned(const Outcome& outcome) {
  INFO(outcome);
  CHECK(outcome.code == 0);
  REQUIRE_FALSE(outcome.report.findings.empty());
  for (const ReportedFinding& finding : outcome.report.findings) {
    CHECK(finding.is_warning());
    CHECK_FALSE(finding.is_proven());
    CHECK(finding.evidence == Evidence::live_sample);
  }
}

// The setting by which the fake driver's two sides talk over a connection that can break.
std::string over_a_socket() {
  return "FAKE_DEBUGGER_LIBRARY=" + (build_directory() / "tests/fake_debugger/libcudadebugger.so.1").string();
}

}  // namespace

TEST_CASE("sampling: with no option, a deadlock is proven and ended, with its culprit and its line") {
  const Replay replay("look_back");
  const ReportedFinding finding = check_killed(replay.run(for_ever), "look_back");
  CHECK(finding.is_proven());
  CHECK(finding.evidence == Evidence::live_sample);
  CHECK(text_of(finding.culprits) == "block 3");
  CHECK(recorded_line_at(finding.site).ends_with("// root look_back"));
  CHECK(finding.awaited == ReportedAwaited{.name = "parameter 1+0x30", .memory = Memory::device, .seen = 0});
  CHECK(replay.gpu.attaches() == 3);
}

TEST_CASE("sampling: a deadlock within a block is proven whatever the host does") {
  for (const std::string dump : {"pipeline", "registers", "shared_flag"}) {
    INFO(dump);
    CHECK(ended(Replay(dump).run({"cuIpcGetMemHandle", "k:100000", "sleep:100000"}, soon)).is_proven());
  }
}

TEST_CASE("sampling: no thread switches its context or launches while the sampler connects or detaches") {
  for (const char* call : {"cuCtxSetCurrent", "a:0"}) {
    INFO(call);
    const Replay replay("pipeline", {"FAKE_HANDSHAKE_MS=50"});
    CHECK(ended(replay.run({"k:100000", "stream:8192", "times:2000000000", call}, soon)).is_proven());
  }
}

TEST_CASE("sampling: a program that may yet feed its kernel through another stream is left alone") {
  const auto is_sampled = [](const Words& steps) {
    const Replay replay("owned_lock", {"FAKE_PINNED=1"});
    const Outcome outcome = replay.run(steps, soon);
    CHECK_MESSAGE((outcome.code == 0 && has(outcome.err, "not sampled unasked") == (replay.gpu.attaches() == 0)),
                  outcome);
    return replay.gpu.attaches() != 0;
  };
  CHECK_FALSE(is_sampled({"cuStreamCreate", "k:1200", "sleep:1300"}));
  CHECK_FALSE(is_sampled({"cuStreamCreate", "|sleep:100000", "k:1200", "cuCtxSynchronize"}));
  CHECK_FALSE(is_sampled({"cuStreamCreate", "gate:0", "times:900", "later:0", "cuOpenGate", "cuCtxSynchronize"}));
  CHECK_FALSE(is_sampled({"times:32", "cuStreamCreate", "times:1", "k:1200", "sleep:1300"}));
  CHECK(is_sampled({"cuStreamCreate", "k:1200", "cuCtxSynchronize"}));
  CHECK(is_sampled({"times:32", "cuStreamCreate", "times:1", "|sleep:100000", "k:1200", "cuCtxSynchronize"}));

  const Words fed = {"cuStreamCreate", "owned_lock:100000", "sleep:100000"};
  for (const std::string& option : Words{"--stall-timeout", "--kernel-timeout"}) {
    const Outcome outcome = Replay("owned_lock").run(fed, {option, "3500ms"});
    CHECK_MESSAGE(ended(outcome).evidence == Evidence::live_sample, option, outcome);
  }
}

TEST_CASE("sampling: nothing is proven of kernels whose sample holds later work back, and the report says so") {
  const Outcome outcome =
      Replay("look_back")
          .run({"k:9000", "sleep:3500", "cuStreamCreate", "stream:8192", "late:6000", "cuCtxSynchronize"},
               {"--stall-warning", "3s"});
  check_only_warned(outcome);
  CHECK_MESSAGE(has(outcome.err, "work that it has submitted since a sample"), outcome);
}

TEST_CASE("sampling: a wait in grid.sync() is proven whatever the driver says of its word") {
  const ReportedFinding finding = ended(Replay("two_leave", {"FAKE_PINNED=1"}).run(for_ever, soon));
  CHECK(finding.is_proven());
  CHECK(text_of(finding.culprits) == "blocks 1, 4");
}

TEST_CASE("sampling: a poll of global memory is not proven while anything else could write the word") {
  const Words watchful = {"--kernel-warning", "2500ms"};
  const auto ending = [](Words steps) {
    steps.insert(steps.end(), {"k:7000", "cuCtxSynchronize"});
    return steps;
  };
  const Replay replay("look_back"), pinned("look_back", {"FAKE_PINNED=1"});
  std::list<Running> runs;
  runs.emplace_back(pinned.command(ending({}), watchful));
  std::list<Replay> others;
  for (const Words& steps : {Words{"k:7000", "sleep:7500"}, ending({"|sleep:100000"}), ending({"cuIpcGetMemHandle"}),
                             ending({"stream:8192", "fill:7000", "stream:0"}), Words{"graph:7000", "cuCtxSynchronize"}})
    runs.emplace_back(others.emplace_back("look_back").command(steps, watchful));
  for (Running& running : runs) check_only_warned(running.finish());
  // A copy behind the kernel cannot.
  CHECK(ended(replay.run({"k:100000", "fill:1", "cuCtxSynchronize"}, watchful)).is_proven());
}

TEST_CASE("sampling: a word in another GPU's memory is called so, and its wait is not proven") {
  const Outcome outcome = Replay("look_back", {"FAKE_MEMORY_DEVICE=1"}).run(for_ever, {"--stall-timeout", "2s"});
  const ReportedFinding finding = check_killed(outcome, "look_back");
  CHECK(finding.awaited.memory == Memory::peer);
  CHECK(has(outcome.err, "another GPU's memory"));
  CHECK_FALSE(finding.is_proven());
}

TEST_CASE("sampling: a stall that is only inferred gets its diagnosis as a warning, or ends at the stall timeout") {
  const Replay replay("owned_lock", {"FAKE_PINNED=1"});
  const Outcome warned = replay.run({"k:9000", "cuCtxSynchronize"}, {"--stall-warning", "1s"});
  check_only_warned(warned);
  CHECK(warned.report.findings[0].would_end == "--stall-timeout");
  CHECK(has(warned.err, "has moved again or ended"));
  const ReportedFinding finding = check_killed(replay.run(for_ever, {"--stall-timeout", "2s"}), "owned_lock");
  CHECK(text_of(finding.culprits) == "block 4");
}

TEST_CASE("sampling: warps that move are never a stall, though each sample has them all waiting") {
  for (const char* dump : {"pipeline", "look_back"}) {
    const Outcome outcome =
        Replay(dump, {"FAKE_MOVING_FROM=1"})
            .run({"k:6000", "cuCtxSynchronize"}, {"--stall-timeout", "500ms", "--kernel-warning", "1s"});
    check_only_warned(outcome);
    CHECK(outcome.report.findings[0].kind == Kind::runaway);
    CHECK(has(outcome.report.findings[0].basis, "it moves"));
  }
}

TEST_CASE("sampling: a device that is idle or gets on with its work is not sampled, and a slow one less and less") {
  const Replay busy("circular_list"), slow("circular_list"), unsampled("look_back");
  Running idle(busy.command({"k:5", "sleep:3500", "times:200", "k:20", "cuCtxSynchronize"}));
  Running off(unsampled.command({"k:5000", "cuCtxSynchronize"}, {"--no-sampling"}));
  check_left_alone(
      slow.run({"k:4000", "cuCtxSynchronize", "k:4000", "cuCtxSynchronize", "k:4000", "cuCtxSynchronize"}));
  CHECK(slow.gpu.attaches() == 1);
  check_left_alone(idle.finish());
  check_left_alone(off.finish());
  CHECK(busy.gpu.attaches() + unsampled.gpu.attaches() == 0);
}

TEST_CASE("sampling: a kernel is found though the host neither waits nor launches again, in any stream") {
  for (const char* stream : {"stream:0", "stream:2", "stream:8192"})
    CHECK(ended(Replay("pipeline").run({stream, "k:100000", "sleep:100000"}, soon)).is_proven());
}

TEST_CASE("sampling: a launch queue that fills does not shut the sampler out") {
  const Words steps = {"k:100000", "times:5000", "later:0"};
  CHECK(ended(Replay("pipeline").run(steps)).is_proven());
  CHECK(ended(Replay("pipeline").run({"dependent:1", "k:100000", "times:5000", "later:0"})).is_proven());
  const Outcome outcome = Replay("look_back").run(steps, {"--stall-timeout", "3s"});
  CHECK(text_of(check_killed(outcome, "look_back").culprits) == "block 3");
}

TEST_CASE("sampling: a sample from before the queue filled ends no job that has moved since") {
  const Words steps = {"k:6000", "times:127", "slow:50", "times:2000", "later:0", "cuCtxSynchronize"};
  const Outcome outcome =
      Replay("look_back", {"FAKE_PINNED=1", "FAKE_MOVING_FROM=4"}).run(steps, {"--stall-timeout", "5s"});
  CHECK_MESSAGE(outcome.code == 0, outcome);
}

TEST_CASE("sampling: a slow kernel with many launches behind it leaves the next hang in reach") {
  const Replay replay("pipeline", {"FAKE_MOVING_UNTIL=3"});
  CHECK(ended(replay.run(
                  {"k:7000", "times:700", "a:0", "cuCtxSynchronize", "times:1", "k:100000", "times:5000", "later:0"}))
            .is_proven());
}

TEST_CASE("sampling: launches behind a gate that the host opens later are held once, and finish") {
  const Replay replay("look_back");
  const Outcome outcome = replay.run({"gate:0", "times:900", "later:0", "cuOpenGate", "cuCtxSynchronize"});
  check_left_alone(outcome);
  CHECK(replay.gpu.attaches() > 0);
  CHECK(FakeGpu().run({"gate:0", "times:900", "later:0", "cuOpenGate", "cuCtxSynchronize"}).code == 0);
}

TEST_CASE("sampling: a kernel timeout gives the whole diagnosis, and spares a kernel that is waiting for room") {
  const Words options = {"--kernel-timeout", "circular=off", "--kernel-timeout", "500ms"};
  const Replay replay("circular_list");
  check_left_alone(replay.run({"circular_list:4000", "stream:8192", "queued:4000", "cuCtxSynchronize"}, options));
  const Outcome outcome = replay.run({"graph:100000", "cuCtxSynchronize"}, {"--kernel-timeout", "500ms"});
  CHECK(text_of(check_killed(outcome, "circular_list").culprits) == "warp 1 of block 2");
}

TEST_CASE("sampling: where it is impossible one line says why, and the kernel timeout still works") {
  for (const auto& [setting, why] : std::map<std::string, std::string>{{"FAKE_REFUSAL=20", "beside a profiler"},
                                                                       {"FAKE_DEBUGGER_VERSION=14", "version 14"},
                                                                       {"FAKE_MPS=1", "under MPS"},
                                                                       {"FAKE_FREE_MIB=1", "memory is full"}}) {
    const Outcome outcome = Replay("look_back", {setting}).run(for_ever, {"--kernel-timeout", "1s"});
    check_killed(outcome, "k");
    const std::string line = outcome.err.substr(0, outcome.err.find('\n'));
    CHECK_MESSAGE((has(line, why) && has(line, "--dump")), outcome);
  }
}

TEST_CASE("sampling: inspect gives the whole diagnosis, and the job goes on") {
  const Replay replay("look_back", {"FAKE_PINNED=1"});
  Running running(replay.command({"gate:0", "say_running", "sleep:100000"}));
  const Outcome outcome = run(inspection_of(program_of(running), {"--format", "json"}));
  const Report report = report_in(outcome.out);
  // The launch has another name than the kernel of the recorded sample, so the log may add a finding of its own.
  REQUIRE_MESSAGE(std::ranges::count(report.findings, Evidence::live_sample, &ReportedFinding::evidence) == 1, outcome);
  CHECK(text_of(report.findings[0].culprits) == "block 3");
  CHECK(report.findings[0].is_warning());
  CHECK_FALSE(running.has_ended());
}

TEST_CASE("sampling: inspect looks into a process without warpdog through cuda-gdb") {
  const Recorded recorded;
  const Scratch tools;
  const std::string fake = tools.write("cuda-gdb", "#!/bin/sh\ncp " + recorded.path("pipeline") + " \"${6##* }\"\n");
  std::filesystem::permissions(fake, std::filesystem::perms::owner_all);
  Running running(FakeGpu().with_driver({fake_driver() / "fake_launches", "exported", "say_running", "sleep:100000"}));
  const Words inspect = {"PATH=" + (tools / ".") + ":" + environment("PATH"),
                         recorded.listings(),
                         warpdog_binary(),
                         "inspect",
                         "--nvdisasm",
                         replayed_nvdisasm,
                         std::to_string(program_of(running))};
  CHECK(has(run(inspect).out, "cycle, proven"));
  (void)tools.write("cuda-gdb", "#!/bin/sh\necho ptrace: Operation not permitted. >&2\n");
  const Outcome refused = run(inspect);
  CHECK(refused.code == 125);
  CHECK(has(refused.err, "ptrace: Operation not permitted."));
  CHECK_FALSE(running.has_ended());
}

TEST_CASE("sampling: the job neither freezes nor crashes, whichever of warpdog's processes is killed in a sample") {
  enum Victim { sampler = 1, watchdog = 2 };
  for (const int victims : {+sampler, +watchdog, sampler | watchdog}) {
    INFO(victims);
    const Replay replay("circular_list", {"FAKE_SUSPEND_MS=1000", over_a_socket()});
    Running running(replay.command({"k:1500", "say_running", "cuCtxSynchronize"}, soon));
    const pid_t job = program_of(running);
    REQUIRE(eventually([&] { return replay.gpu.is_suspended(); }));
    const std::vector<pid_t> samplers = samplers_of(job);
    REQUIRE(samplers.size() == 1);
    if ((victims & watchdog) != 0) kill(running.id(), SIGKILL);
    if ((victims & sampler) != 0) kill(samplers.front(), SIGKILL);
    running.await("version 42");
  }
}

TEST_CASE("sampling: a sampler that is killed before it connects is stood in for, with no second attach") {
  const Replay replay("circular_list", {"FAKE_HANDSHAKE_MS=1000", over_a_socket()});
  Running running(replay.command({"k:3000", "say_running", "cuCtxSynchronize"}, soon));
  const pid_t job = program_of(running);
  REQUIRE(eventually([&] { return !samplers_of(job).empty(); }));
  std::this_thread::sleep_for(std::chrono::milliseconds(400));
  for (const pid_t sampler : samplers_of(job)) kill(sampler, SIGKILL);
  const Outcome outcome = running.finish();
  CHECK_MESSAGE((outcome.code == 0 && replay.gpu.attaches() > 0), outcome);
}

TEST_CASE("sampling: a sampler that is killed as it connects leaves no first message unfinished") {
  for (const auto& [bytes, ms] : {std::pair(0, 0), {1, 0}, {2, 0}, {0, 100}, {2, 100}}) {
    const std::string after = fmt::format("FAKE_DIES_AFTER={}", bytes), delay = fmt::format("FAKE_DIES_IN_MS={}", ms);
    const Replay replay("circular_list", {after, delay, over_a_socket()});
    const Outcome outcome = replay.run({"k:1500", "cuCtxSynchronize"}, soon);
    INFO(after, " ", delay, ": ", outcome);
    CHECK(outcome.code == 0);
    CHECK(replay.gpu.has_sampler_died());
    CHECK(replay.gpu.attaches() > 0);
  }
}

TEST_CASE("sampling: a sample, whose time is no stall, lasts until its killed sampler's device goes on") {
  const Replay replay("circular_list", {"FAKE_SUSPEND_MS=300", over_a_socket()});
  const Running running(replay.command({"k:100000", "say_running", "cuCtxSynchronize"}));
  const pid_t job = program_of(running);
  Running inspecting(inspection_of(job));
  REQUIRE(eventually([&] { return replay.gpu.is_suspended(); }));
  for (const pid_t sampler : samplers_of(job)) kill(sampler, SIGKILL);
  const Outcome outcome = inspecting.finish();
  CHECK_MESSAGE(has(outcome.out, "the sampler has failed"), outcome);
  CHECK_FALSE(replay.gpu.is_suspended());
}

TEST_CASE("sampling: a fault that only the sampler is told of ends the process") {
  const Outcome outcome = Replay("look_back", {"FAKE_FAULT=1"}).run(for_ever, soon);
  CHECK(outcome.code == -SIGKILL);
  CHECK(has(outcome.err, "has faulted or trapped just as it was sampled"));
}

TEST_CASE("sampling: the sampler's declarations agree with cudadebugger.h") {
  const std::filesystem::path toolkit =
      std::filesystem::weakly_canonical(find_toolkit_program("cuda-gdb")).parent_path().parent_path();
  for (const char* folder : {"extras/Debugger/include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"}) {
    if (!std::filesystem::exists(toolkit / folder / "cudadebugger.h")) continue;
    const Outcome outcome =
        run({"c++", "-std=c++20", "-fsyntax-only", "-DWARPDOG_HAS_THE_HEADER", "-I", WARPDOG_SOURCE_DIR, "-I",
             toolkit / folder, std::string(WARPDOG_SOURCE_DIR) + "/tests/debugger_api.cpp"});
    CHECK_MESSAGE(outcome.code == 0, outcome);
    return;
  }
  skip("cudadebugger.h", "cuda-gdb in PATH, from the CUDA Toolkit or conda-forge");
}

TEST_SUITE("device") {
  TEST_CASE("sampling: on a GPU, plain code is diagnosed with no option") {
    if (!has_real_driver()) return;
    Running within_a_block(watched({program("sampled"), "one_leaves"}));
    const Outcome polling = run(watched({program("sampled"), "shut_gate"}));
    CHECK(check_killed(polling, "gate").is_proven());
    CHECK(source_of(polling).ends_with("// root"));
    const Outcome outcome = within_a_block.finish();
    CHECK(text_of(check_killed(outcome, "one_leaves").culprits) == "warp 3 of block 1");
    CHECK(source_of(outcome).ends_with("// root"));
  }

  TEST_CASE("sampling: on a GPU, healthy kernels that look stuck finish") {
    if (!has_real_driver()) return;
    std::list<Running> runs;
    for (const Words& scenario :
         {Words{"relay", "5000"}, {"gate", "0"}, {"switching", "7000"}, {"dependent", "7000"}, {"lazy", "6000"}})
      runs.emplace_back(watched({program("sampled"), scenario[0], scenario[1]}));
    const Outcome fed = run(watched({program("sampled"), "fed", "7000"}));
    CHECK_MESSAGE((fed.code == 0 && fed.report.findings.empty() && has(fed.out, "cudaSuccess") &&
                   has(fed.err, "not sampled unasked")),
                  fed);
    for (Running& running : runs) {
      const Outcome outcome = running.finish();
      check_left_alone(outcome);
      CHECK(has(outcome.out, "cudaSuccess"));
    }
  }

  TEST_CASE("sampling: on a GPU, a fault after a sample surfaces as it does bare, and one in a sample is not lost") {
    if (!has_real_driver()) return;
    CHECK(has(run(watched({program("sampled"), "fault", "3600"})).out, "cudaErrorIllegalAddress"));
    for (const char* ms : {"20", "60", "80", "110"}) {
      const Outcome outcome = run(watched({program("sampled"), "fault_in_attach", ms}, {"--kernel-warning", "100ms"}));
      CHECK_MESSAGE((has(outcome.out, "cudaErrorIllegalAddress") || has(outcome.err, "has faulted")), outcome);
    }
  }

  TEST_CASE("sampling: on a GPU, a job finishes after 30 kills of the sampler or the watchdog at random moments") {
    if (!has_real_driver()) return;
    std::mt19937 random(1);
    // A job may end before its sampler has been seen. They run in turn, since a sample of a shared GPU may stall.
    for (int kills = 0, jobs = 0; kills < 30; ++jobs) {
      REQUIRE(jobs < 60);
      const Running running(watched({"sh", "-c", R"("$0" relay 700; echo "ended with $?")", program("sampled")},
                                    {"--kernel-warning", "100ms"}));
      const pid_t job = program_of(running);
      std::vector<pid_t> samplers;
      while (kill(job, 0) == 0 && (samplers = samplers_of(job)).empty()) continue;
      const std::chrono::milliseconds delay(random() % 150);
      std::this_thread::sleep_for(delay);
      kills += samplers.empty() ? 0 : 1;
      const auto victims = random() % 3 + 1;
      if ((victims & 1) != 0) kill(running.id(), SIGKILL);
      if ((victims & 2) != 0 && !samplers.empty()) kill(samplers.front(), SIGKILL);
      const std::string said = running.await("ended with");
      CHECK_MESSAGE((has(said, "cudaSuccess 15657600") && has(said, "ended with 0")),
                    fmt::format("victims {}, after {} ms: {}", victims, delay.count(), said));
    }
  }

  TEST_CASE("sampling: on a GPU, it gives a board its kernel's name and its runaway's line") {
    if (!has_real_driver()) return;
    const Outcome outcome = run(watched({program("barriers"), "endless_search", "broken"}, impatient));
    INFO(outcome);
    const ReportedFinding finding = only_finding(outcome);
    CHECK(text_of(finding.culprits) == "block 2");
    CHECK_FALSE(finding.kernel.empty());
    CHECK(source_of(outcome).ends_with("// loop"));
  }

  TEST_CASE("sampling: on a GPU, the doctor takes a sample") {
    if (has_real_driver()) CHECK(has(run({warpdog_binary(), "doctor"}).out, "stopped, read and let go on"));
  }
}
