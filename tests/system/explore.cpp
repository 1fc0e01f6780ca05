#include "tests/system/harness.hpp"
#include "tools/cli/shell.hpp"
#include "tools/formats/formats.hpp"

using namespace harness;
using namespace warpdog;

namespace {

Outcome explore(const char* scenario, const char* twin, const Words& options = {}) {
  return run(exploring({program("schedules"), scenario, twin}, options));
}

Outcome replay(const Report& report) {
  const std::string rest = report.replay.substr(std::string("warpdog run").size());
  return run({"bash", "-c", shell_command({warpdog_binary(), "run", "--json", "report.json"}) + rest});
}

}  // namespace

TEST_CASE("explore: it says how small a GPU must be") {
  const Outcome outcome = explore("fixed_grid", "broken");
  CHECK(text_of(only_finding(outcome).culprits) == "block 47");
  CHECK(outcome.report.needs == Words{"any GPU that holds fewer than 48 blocks"});
  CHECK(has(outcome.err, outcome.report.replay));
  CHECK(only_finding(replay(outcome.report)).kind == Kind::never_scheduled);
  CHECK(explore("fixed_grid", "broken", {"--smallest-gpu", "2", "--schedules", "40"}).code == 0);
}

TEST_CASE("explore: a grid that follows the device is tried on whole SMs") {
  CHECK(explore("grid_from_sms", "", {"--schedules", "40"}).code == 0);
  CHECK(explore("grid_from_sms", "broken").report.needs == Words{"any GPU with 1 SMs, but not 2 or 8 or 16"});
}

TEST_CASE("explore: starts out of order are named and can be switched off") {
  CHECK(explore("look_back", "broken").report.needs ==
        Words{"a GPU that holds fewer than 20 blocks", "only if blocks start out of order"});
  const Outcome clean = explore("look_back", "broken", {"--in-order", "--schedules", "100"});
  CHECK(clean.code == 0);
  CHECK(has(clean.err, "no hang in 100 schedules"));
  CHECK(has(clean.err, "0 with blocks out of order"));
  CHECK(has(clean.err, "no proof"));
  CHECK(explore("look_back", "", {"--schedules", "100"}).code == 0);
}

TEST_CASE("explore: a rare race is found and replays every time") {
  int hangs = 0;
  for (int seed = 0; seed < 200; ++seed)
    hangs +=
        run({"WARPDOG_CPU_SCHEDULE=v1,seed=" + std::to_string(seed), program("schedules"), "lost_wakeup", "broken"})
            .code;
  CHECK(hangs < 2);
  CHECK(explore("lost_wakeup", "", {"--schedules", "300"}).code == 0);

  const Outcome outcome = explore("lost_wakeup", "broken");
  ReportedFinding found = only_finding(outcome);
  CHECK(has(outcome.report.needs.at(1), "only with certain timing"));
  CHECK(explore("lost_wakeup", "broken", {"--jobs", "5"}).report.replay == outcome.report.replay);
  for (int i = 0; i < 100; ++i) {
    const ReportedFinding again = only_finding(replay(outcome.report));
    std::tie(found.process, found.diagnosed_ms) = std::tie(again.process, again.diagnosed_ms);
    CHECK((again == found));
  }
}

TEST_CASE("explore: it finds the deadlock that a lock-order warning foretells") {
  const Outcome outcome = explore("crossed_mutexes", "broken");
  CHECK(only_finding(outcome).kind == Kind::cycle);
  CHECK(outcome.report.needs.at(0) == "only if several blocks run at once");
  CHECK(text_of(only_finding(replay(outcome.report)).culprits) == "thread 0 of blocks 0-1");
}

TEST_CASE("explore: a wrong result is a failure too") {
  const Outcome outcome = explore("lost_update", "broken");
  CHECK(outcome.code == 1);
  CHECK(has(outcome.err, "exits with 1 under this schedule"));
  CHECK(has(replay(outcome.report).err, "expected 4, not"));
  CHECK(has(write_as(Format::junit, outcome.report), R"(failures="1")"));
  const Scratch store;
  const std::string where = "WARPDOG_STORE=" + (store / ".");
  (void)store.write("0000abcd.json", write_as(Format::json, outcome.report));
  CHECK(has(run({where, warpdog_binary(), "list"}).out, "failure under a schedule"));
}

TEST_CASE("explore: a pipeline's race passes a plain run, and is found and replayed") {
  const Words broken = {example("ring_buffer"), "--broken"};
  check_left_alone(run(watched(broken)));
  const Outcome found = run(exploring(broken));
  CHECK(has(only_finding(found).summary, "mbarrier at full"));
  CHECK(only_finding(found).culprits.empty());
  for (int i = 0; i < 5; ++i) CHECK(only_finding(replay(found.report)).summary == only_finding(found).summary);
  CHECK(run(exploring({example("ring_buffer")}, {"--schedules", "100"})).code == 0);
}

TEST_CASE("explore: it varies when copies land") {
  check_left_alone(run(watched({program("pipelines"), "late_copy", "broken"})));
  const Outcome found = run(exploring({program("pipelines"), "late_copy", "broken"}));
  CHECK(found.code == 1);
  CHECK(has(replay(found.report).err, "expected 9, not"));
  CHECK(run(exploring({program("pipelines"), "late_copy"}, {"--schedules", "60"})).code == 0);
}

TEST_CASE("explore: the primitives hold under every schedule") {
  for (const char* name : {"series_sum", "flag_barrier"}) {
    const Outcome outcome = run(exploring({example(name), "--blocks", "6"}, {"--schedules", "30"}));
    INFO(outcome);
    CHECK(outcome.code == 0);
  }
}

TEST_CASE("explore: it refuses what it cannot search and keeps to its budget") {
  CHECK(has(run(exploring({"true"})).err, "without launching a kernel on the CPU executor"));
  CHECK(run(exploring({"no-such-program"})).code == 127);
  CHECK(has(run(exploring({"sleep", "100"}, {"--budget", "100ms"})).err, "did not end within the budget"));
  CHECK(has(explore("look_back", "", {"--budget", "1s", "--schedules", "1000000000"}).err, "the whole budget"));
  for (const char* schedule : {"v2", "v1,room=", "v1,room=5000", "v1,size=3", "v1,seed=-1", "v1,"})
    CHECK(run(watched({"true"}, {"--schedule", schedule})).code == 125);
}

TEST_CASE("explore: a run that does not end within the budget is no pass") {
  const Outcome hung = explore("slow_start", "broken", {"--budget", "4s"});
  INFO(hung);
  CHECK(only_finding(hung).kind == Kind::never_scheduled);
  CHECK(has(hung.err, "had not ended"));
  CHECK(only_finding(replay(hung.report)).kind == Kind::never_scheduled);

  const Outcome in_the_host = explore("slow_host", "", {"--budget", "1s"});
  CHECK_MESSAGE(in_the_host.code == 124, in_the_host);
  CHECK(has(in_the_host.report.replay, "room=1"));
}

TEST_CASE("explore: a healthy run that is under way when the budget ends may finish") {
  const Outcome outcome = explore("slow_start", "", {"--budget", "2s"});
  CHECK_MESSAGE(outcome.code == 0, outcome);
  CHECK(has(outcome.err, "the whole budget"));
}

TEST_CASE("explore: a replay command gives the shell the very same words") {
  const std::string word = "a 'b' \"$c\" `d`\n\x1b[0m\\ \xff";
  for (const std::string& text : {word, word.substr(0, 14), std::string()}) {
    const std::string command = shell_command({"printf", "%s", text});
    CHECK(printable(command) == command);
    CHECK(run({"bash", "-c", command}).out == text);
  }
}

TEST_CASE("explore: ordinary reads and writes race too") {
  CHECK(run(watched({program("schedules"), "plain_count", "broken"})).code == 0);
  CHECK(explore("plain_count", "broken").code == 124);
  CHECK(explore("plain_count", "", {"--schedules", "60"}).code == 0);
}

TEST_CASE("explore: kernels of two streams may need room together") {
  const Outcome outcome = explore("two_streams", "broken");
  CHECK(outcome.report.needs == Words{"any GPU that holds fewer than 2 blocks"});
  CHECK_MESSAGE(has(outcome.err, "the word at b "), outcome);
}

TEST_CASE("explore: a schedule that is far slower than the first is no hang") {
  const Outcome outcome = explore("slow_search", "", {"--schedules", "6"});
  CHECK_MESSAGE(outcome.code == 0, outcome);
  CHECK(explore("slow_search", "", {"--schedules", "6", "--stall-timeout", "300ms", "--no-shrink"}).code == 124);
}

TEST_CASE("explore: no timing lets a drop or an open round spoil a later round") {
  for (const char* scenario : {"late_view", "slow_mirror"})
    check_left_alone(run(watched({program("leftovers"), scenario}, impatient)));
  for (const char* scenario : {"drop_then_open", "shard_drops"}) {
    const Outcome outcome =
        run(exploring({program("leftovers"), scenario}, {"--smallest-gpu", "4", "--schedules", "300"}));
    CHECK_MESSAGE(outcome.code == 0, outcome);
  }
}
