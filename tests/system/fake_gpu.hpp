// Runs tests/fake_driver/launches.cpp under `warpdog run`, on the fake driver.
#pragma once

#include "instrumentation/system/environment.hpp"
#include "tests/system/harness.hpp"

namespace harness {

inline std::filesystem::path fake_driver() { return build_directory() / "tests/fake_driver"; }

class FakeGpu {
 public:
  // `settings` are variables for the driver.
  explicit FakeGpu(Words settings = {}) : settings_(std::move(settings)) {}

  [[nodiscard]] Words with_driver(Words command) const {
    command.insert(command.begin(), settings_.begin(), settings_.end());
    command.insert(command.begin(),
                   {"LD_LIBRARY_PATH=" + fake_driver().string() + ":" + warpdog::environment("LD_LIBRARY_PATH"),
                    "FAKE_STATE=" + (state_ / "state"), "TMPDIR=" + (temporary / ".")});
    return command;
  }

  [[nodiscard]] Words command(Words steps, const Words& options = {}, const char* route = "exported") const {
    steps.insert(steps.begin(), {fake_driver() / "fake_launches", route});
    return with_driver(watched(steps, options));
  }

  [[nodiscard]] Outcome run(const Words& steps, const Words& options = {}, const char* route = "exported") const {
    return harness::run(command(steps, options, route));
  }

  // So far, in all runs.
  [[nodiscard]] int attaches() const { return counter(0); }
  [[nodiscard]] int events() const { return counter(1); }
  [[nodiscard]] bool is_suspended() const { return counter(2) != 0; }
  [[nodiscard]] bool has_sampler_died() const { return counter(3) != 0; }

  Scratch temporary;

 private:
  [[nodiscard]] int counter(std::size_t index) const {
    std::array<int, 4> counters{};
    contents_of(state_ / "state").copy(reinterpret_cast<char*>(counters.data()), sizeof counters);
    return counters.at(index);
  }

  Words settings_;
  Scratch state_;
};

// Checks that the process was killed after one finding, in this kernel, and returns that.
inline warpdog::ReportedFinding check_killed(const Outcome& outcome, const std::string& kernel) {
  INFO(outcome);
  CHECK(outcome.code == 124);
  REQUIRE(outcome.report.findings.size() == 1);
  CHECK(warpdog::short_name(outcome.report.findings[0].kernel) == kernel);
  CHECK(outcome.report.findings[0].action == warpdog::Action::killed);
  return outcome.report.findings[0];
}

}  // namespace harness
