// PyTorch: an extension that uses the primitives, and a training loop that knows nothing of them.
#include <csignal>
#include <random>
#include <sstream>
#include <thread>

#include "instrumentation/system/environment.hpp"
#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;
using namespace std::chrono_literals;

namespace {

bool has_torch() {
  if (!has_real_driver()) return false;
  const bool can_run = run({"python3", "-c", "import torch"}).code == 0;
  if (!can_run) skip("PyTorch", "pip install torch");
  return can_run;
}

// False if that has not come about in time.
bool await_sampler(pid_t program, bool is_there, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (samplers_of(program).empty() == is_there)
    if (std::chrono::steady_clock::now() > deadline) return false;
  return true;
}

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("torch: training gives the same weights and the same profile under the launch log") {
    if (!has_torch()) return;
    const auto weights_and_kernels = [](const Outcome& outcome) {
      std::vector<std::pair<std::string, unsigned>> models(2);
      std::istringstream lines(outcome.out);
      for (auto& [weights, kernels] : models) {
        std::string name, ms;
        lines >> name >> weights >> kernels >> ms;
        REQUIRE_MESSAGE(kernels > 0, outcome);
      }
      return models;
    };
    const Words train = {"python3", WARPDOG_SOURCE_DIR "/tests/torch/train.py", "3"};
    const Outcome outcome = run(watched(train, {"--kernel-timeout", "2s"}));
    check_left_alone(outcome);
    CHECK(weights_and_kernels(outcome) == weights_and_kernels(run(train)));
  }

  TEST_CASE("torch: a hang is found with its line behind a full queue, in a graph, and without warpdog") {
    if (!has_torch()) return;
    const std::string script = WARPDOG_SOURCE_DIR "/tests/torch/hang.py";
    const Words options = {"--stall-timeout", "3s"};
    Running full_queue(watched({"python3", script, "queue"}, options)),
        graph(watched({"python3", script, "graph"}, options));
    const Running bare({"python3", script, "graph"});
    for (Running* running : {&full_queue, &graph}) {
      const Outcome outcome = running->finish();
      CHECK(only_finding(outcome).kernel == "await_flag");
      CHECK(source_of(outcome).ends_with("# root"));
    }
    const Outcome inspected = run({warpdog_binary(), "inspect", std::to_string(program_of(bare))});
    CHECK_MESSAGE(has(inspected.out, "# root"), inspected);
    CHECK_FALSE(bare.has_ended());
  }

  TEST_CASE("torch: samples of healthy libraries find no error, and change no result") {
    if (!has_torch()) return;
    const std::string times = environment("WARPDOG_INSPECTIONS");
    const Scratch files;
    const auto job_until = [](const std::string& file) {
      return Words{"torchrun",
                   "--standalone",
                   "--nproc-per-node",
                   "2",
                   std::string(WARPDOG_SOURCE_DIR) + "/tests/torch/libraries.py",
                   file};
    };
    Running bare(job_until(files / ".")), sampled(watched(job_until(files / "stop")));
    const Words inspect = inspection_of(program_of(sampled), {"--format", "json"});
    for (int left = times.empty() ? 3 : std::stoi(times); left > 0; --left) {
      const Outcome outcome = run(inspect);
      CHECK_MESSAGE(!has_errors(report_in(outcome.out)), outcome);
    }
    (void)files.write("stop", "");
    const auto digest_in = [](const Outcome& outcome) {
      REQUIRE_MESSAGE(outcome.code == 0, outcome);
      return outcome.out.substr(outcome.out.find("digest "), std::size("digest") + 64);
    };
    CHECK(digest_in(sampled.finish()) == digest_in(bare.finish()));
  }

  TEST_CASE("torch: a job that keeps launching finishes after 20 kills of its sampler in mid-attach") {
    if (!has_torch()) return;
    const Scratch files;
    Running running(watched({"python3", WARPDOG_SOURCE_DIR "/tests/torch/libraries.py", files / "stop"}));
    const pid_t job = program_of(running);
    std::mt19937 random(1);
    for (int kills = 0; kills < 20; ++kills) {
      // In the first 25 ms or so, the driver is still waiting for the sampler to connect.
      const std::chrono::milliseconds delay(5 + random() % (kills % 2 == 0 ? 25 : 200));
      INFO("kill ", kills, ", after ", delay.count(), " ms");
      Running inspecting(inspection_of(job, {"--format", "json"}));
      REQUIRE(await_sampler(job, true, 10s));
      std::this_thread::sleep_for(delay);
      for (const pid_t sampler : samplers_of(job)) kill(sampler, SIGKILL);
      std::this_thread::sleep_for(50ms);
      // The job starts another, if the first had got to it.
      if (await_sampler(job, true, 2s)) REQUIRE(await_sampler(job, false, 10s));
      (void)inspecting.finish();
    }
    (void)files.write("stop", "");
    const Outcome outcome = running.finish();
    CHECK_MESSAGE((outcome.code == 0 && has(outcome.out, "digest ")), outcome);
  }

  TEST_CASE("torch: under NCCL, the rank that keeps the others waiting is named, with the collective and its line") {
    if (!has_torch()) return;
    const auto job_with = [](const Words& arguments, const Words& options) {
      Words command = {"torchrun", "--standalone", "--nproc-per-node", "3",
                       std::string(WARPDOG_SOURCE_DIR) + "/tests/torch/ranks.py"};
      command.insert(command.end(), arguments.begin(), arguments.end());
      return run(watched(command, options));
    };
    for (const Words& cause : {Words{"kernel"}, {"host"}, {"broadcast"}, {"kernel", "graph"}, {"dead"}}) {
      const Outcome outcome = job_with(cause, {"--stall-timeout", "8s"});
      INFO(outcome);
      const ReportedFinding& verdict = outcome.report.findings.at(0);
      CHECK(verdict.ranks.at(0).ranks == only(1));
      CHECK(has(verdict.summary, cause.size() == 1 ? "all-reduce 6" : "all-reduce of a CUDA graph"));
      // A rank that has exited is on no line.
      if (cause[0] != "dead") CHECK(source_of(outcome).ends_with("# " + cause[0]));
    }
    const Outcome late = job_with({"late", "8"}, {"--stall-warning", "2s"});
    CHECK_MESSAGE((late.code == 0 && has(late.out, "sum 3.0") && has(late.err, "rank 1 has not entered")), late);
  }

  TEST_CASE("torch: a hang in an extension is diagnosed, and so is the rank that has it") {
    if (!has_torch()) return;
    const Scratch files;
    const std::string job = WARPDOG_SOURCE_DIR "/tests/torch/job.py", cache = "TORCH_EXTENSIONS_DIR=" + (files / ".");
    const Outcome alone = run(watched({cache, "python3", job, "9"}));
    CHECK(text_of(only_finding(alone).culprits) == "block 8");
    CHECK(source_of(alone).ends_with("// root"));

    const Outcome ranks =
        run(watched({cache, "torchrun", "--standalone", "--nproc-per-node", "3", job, "8", "10", "8"}));
    CHECK(text_of(only_finding(ranks).culprits) == "blocks 8-9");
    CHECK_MESSAGE(has(ranks.err, "in        rank 1"), ranks);
  }
}
