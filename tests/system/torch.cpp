// PyTorch: an extension that uses the primitives, and a training loop that knows nothing of them.
#include <sstream>

#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;

namespace {

bool has_torch() {
  if (!has_real_driver()) return false;
  const bool can_run = run({"python3", "-c", "import torch"}).code == 0;
  if (!can_run) skip("PyTorch", "pip install torch");
  return can_run;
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
    CHECK_MESSAGE(has(ranks.err, "differs   rank 1"), ranks);
  }
}
