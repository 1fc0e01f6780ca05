// Test sets from elsewhere. Each is skipped unless a variable gives its path.
#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "instrumentation/system/environment.hpp"
#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;

namespace {

std::string path_in(const char* variable) {
  std::string path = environment(variable);
  if (path.empty()) skip("a file of published tests", fmt::format("{}=FILE tools/dev test", variable));
  return path.empty() ? path : std::filesystem::absolute(path).string();
}

Words command_for(const nlohmann::json& test) {
  Words words = {program("litmus")};
  for (const nlohmann::json& block : test["blocks"]) {
    std::string& code = words.emplace_back();
    for (const nlohmann::json& step : block)
      code += fmt::format("{:.1}{}{}{}{}", step["op"].get<std::string>(), step.value("word", 0), step.value("value", 0),
                          step.value("equals", 0), step.value("goto", 0));
  }
  return words;
}

// Returns how many hang, and checks that none of them is known to end under this model.
int count_hangs(const std::string& path, const char* model, Words options) {
  options.insert(options.end(), {"--no-shrink", "--schedules", "200"});
  int hangs = 0;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const nlohmann::json test = nlohmann::json::parse(line);
    const Outcome outcome = run(exploring(command_for(test), options));
    INFO(line, outcome);
    const bool ends = std::ranges::count(test["terminates_under"], nlohmann::json(model)) != 0;
    CHECK((outcome.code == 0 || (outcome.code == 124 && !ends)));
    hangs += outcome.code == 124 ? 1 : 0;
  }
  return hangs;
}

}  // namespace

// Sorensen et al., "Specifying and Testing GPU Workgroup Progress Models", OOPSLA 2021.
TEST_CASE("published: forward-progress litmus tests in any order") {
  if (const std::string path = path_in("WARPDOG_LITMUS"); !path.empty())
    CHECK(count_hangs(path, "OBE_STRONG", {}) == 370);
}

TEST_CASE("published: forward-progress litmus tests in index order") {
  if (const std::string path = path_in("WARPDOG_LITMUS"); !path.empty())
    CHECK(count_hangs(path, "LOBE_STRONG", {"--in-order"}) == 246);
}
