// A PyTorch extension that uses the primitives, alone and under torchrun.
#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;

TEST_SUITE("device") {
  TEST_CASE("torch: a hang in an extension is diagnosed, and so is the rank that has it") {
    if (!on_gpu || run({"python3", "-c", "import torch"}).code != 0) {
      MESSAGE("skipped: this needs a GPU and PyTorch");
      return;
    }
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
