// The store, and what is left of a run that is killed.
#include <fmt/core.h>

#include "tests/system/daemon.hpp"

using namespace harness;
using namespace warpdog;

namespace {

namespace fs = std::filesystem;

class TestStore {
 public:
  [[nodiscard]] Words with(Words command) const {
    command.insert(command.begin(), "WARPDOG_STORE=" + path);
    return command;
  }

  [[nodiscard]] Outcome stall(const char* scenario, const char* variable = "UNUSED=") const {
    Words command = with(watched({program("barriers"), scenario, "broken"}));
    command.insert(command.begin(), variable);
    return run(command);
  }

  [[nodiscard]] bool has_a_draft() const {
    std::error_code none;
    return std::ranges::any_of(fs::directory_iterator(path, none),
                               [](const fs::path& file) { return file.extension() == ".draft"; });
  }

  Scratch files;
  std::string path = files / "store";
};

}  // namespace

TEST_CASE("store: repeats are listed as one") {
  const TestStore store;
  CHECK(has(run(store.with({warpdog_binary(), "list"})).out, "no reports"));
  const Outcome first = store.stall("early_return"), other = store.stall("other_barrier"),
                repeat = store.stall("early_return");
  (void)store.files.write("store/0badf11e.json", "{");
  const Outcome listed = run(store.with({warpdog_binary(), "list"}));
  INFO(listed);
  CHECK(has(listed.out, fmt::format("{}  {}  2 ", repeat.report.id, repeat.report.created)));
  CHECK(has(listed.out, fmt::format("{}  {}  1 ", other.report.id, other.report.created)));
  CHECK(!has(listed.out, first.report.id));
  CHECK(has(listed.err, "0badf11e.json is left out"));
  CHECK(has(run(store.with({warpdog_binary(), "list", "--all"})).out, first.report.id));
}

TEST_CASE("store: it is pruned by age and size, and keeps what is not its own") {
  const TestStore store;
  fs::create_directory(store.path);
  const auto plant = [&](const std::string& name, int days, std::size_t bytes) {
    std::string path = store.files.write("store/" + name, std::string(bytes, ' '));
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::days(days));
    return path;
  };
  const std::string ancient = plant("0000000a.json", 91, 1), old = plant("0000000b.json", 3, 600'000),
                    recent = plant("0000000c.json", 2, 600'000);
  const std::string mine = plant("settings.json", 1000, 1), torn = plant(".warpdog-abcdef", 1, 1);
  CHECK(store.stall("early_return").code == 124);
  CHECK((!fs::exists(ancient) && !fs::exists(torn) && fs::exists(old)));
  CHECK(store.stall("early_return", "WARPDOG_KEEP_MIB=1").code == 124);
  CHECK((!fs::exists(old) && fs::exists(recent)));
  CHECK(store.stall("early_return", "WARPDOG_KEEP_DAYS=1").code == 124);
  CHECK((!fs::exists(recent) && fs::exists(mine)));
  CHECK(has(store.stall("early_return", "WARPDOG_KEEP_DAYS=week").err, "WARPDOG_KEEP_DAYS must be"));
}

TEST_SUITE("device") {
  TEST_CASE("store: a stalled run leaves its report, however it is killed") {
    for (const int signal : {SIGTERM, SIGKILL}) {
      const TestStore store;
      Running running(store.with(watched({program("jobs"), "straggler", "broken"})));
      REQUIRE(eventually([&] { return store.has_a_draft(); }));
      CHECK(run(store.with({warpdog_binary(), "report", "last"})).code == 125);
      kill(-running.id(), signal);
      const Outcome outcome = running.finish();
      INFO(outcome);
      CHECK(outcome.code == -signal);
      REQUIRE(outcome.report.findings.size() == 1);
      CHECK(outcome.report.findings[0].action == Action::interrupted);
      CHECK(has(run(store.with({warpdog_binary(), "report", "last"})).out,
                "interrupted stall in straggle<<<4, 32>>>: block 2 runs on"));
      CHECK(std::distance(fs::directory_iterator(store.path), {}) == 1);
    }
  }

  TEST_CASE("store: a wait that ends leaves nothing, though its process leaves at once") {
    const TestStore store;
    Running running(store.with(watched({program("jobs"), "straggler"})));
    REQUIRE(eventually([&] { return store.has_a_draft(); }));
    check_left_alone(running.finish());
    CHECK(fs::is_empty(store.path));
  }
}
