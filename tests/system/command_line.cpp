#include <fmt/core.h>

#include <csignal>

#include <warpdog/detail/parse.hpp>

#include "tests/system/harness.hpp"

using namespace harness;

namespace {

Outcome warpdog_with(Words words) {
  words.insert(words.begin(), warpdog_binary());
  return run(words);
}

void check_refused(const Words& words, int code, const char* cause) {
  const Outcome outcome = warpdog_with(words);
  INFO(outcome);
  CHECK(outcome.code == code);
  CHECK(outcome.out.empty());
  CHECK(outcome.err.starts_with("warpdog: "));
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  CHECK(has(outcome.err, cause));
}

}  // namespace

TEST_CASE("a bad command line gets one line and 125") {
  check_refused({}, 125, "run or report");
  check_refused({"walk"}, 125, "walk");
  check_refused({"run"}, 125, "no command");
  check_refused({"run", "--"}, 125, "no command");
  check_refused({"run", "--bogus", "--", "echo", "ran"}, 125, "--bogus");
  check_refused({"run", "--on-stall", "panic", "--", "echo", "ran"}, 125, "panic");
  for (const char* time : {"5 x", "-1s", "0ms", "1 min secs", "1h30m", "nans"})
    check_refused({"run", fmt::format("--stall-timeout={}", time), "--", "echo", "ran"}, 125, "such as 500ms");
  check_refused({"run", "--json", "no/such/directory/a.json", "--", "echo", "ran"}, 125, "cannot write no/such");
  check_refused({"run", "--json", ".", "--", "echo", "ran"}, 125, "cannot write");
  check_refused({"run", "--suppress", "hang", "--", "echo", "ran"}, 125, "none of these kinds");
  check_refused({"run", "--suppress", "cycle@a.cu:x", "--", "echo", "ran"}, 125, "line number");
  check_refused({"run", "--suppressions", "missing", "--", "echo", "ran"}, 125, "cannot read missing");
  check_refused({"report"}, 125, "required");
  check_refused({"report", "--format", "pdf", "last"}, 125, "pdf");
}

TEST_CASE("a command that cannot start gets one line and 126 or 127") {
  check_refused({"run", "--", "no-such-command\n\x1b[2J"}, 127, "no-such-command\\n\\x1b[2J");
  check_refused({"run", "--", "/dev/null"}, 126, "Permission denied");
}

TEST_CASE("a damaged report gets one line and 125") {
  const Scratch files;
  const auto check_file = [&](const std::string& contents, const char* cause) {
    check_refused({"report", files.write("report", contents)}, 125, cause);
  };
  check_file("", "ends too soon");
  check_file(R"({"format": 1, "findings": [{"kind": "cyc)", "ends too soon");
  check_file("hello", "not valid JSON");
  check_file("[]", "must be an object");
  check_file(R"({"format": 2, "findings": []})", "format 2");
  check_file(R"({"format": 1e999})", "too large");
  check_file(R"({"format": 1, "findings": [{"kind": "cycle"}]})", "findings[0].certainty is missing");
  check_file(std::string("\xFF\xFE{\0}\0", 6), "UTF-16");
  check_file(std::string(100'000, '['), "nests");
  check_refused({"report", "/dev/zero"}, 125, "larger than 64 MiB");
  check_refused({"report", files / "."}, 125, "directory");
  check_refused({"report", "7f3a"}, 125, "neither a file nor a report");
  check_refused({"report", "last"}, 125, "neither a file nor a report");
}

TEST_CASE("the command's arguments and input and output and status pass through") {
  const Outcome outcome =
      run({"sh", "-c",
           fmt::format("echo in | {} run -- sh -c 'cat; echo \"$@\" >&2; exit 7' sh --json -- '[a,b]' ''",
                       warpdog_binary())});
  CHECK(outcome.code == 7);
  CHECK(outcome.out == "in\n");
  CHECK(outcome.err == "--json -- [a,b] \n");
  CHECK(warpdog_with({"run", "echo", "a", "--help", "--", "b"}).out == "a --help -- b\n");
  CHECK(warpdog_with({"run", "--", "sh", "-c", "kill -USR1 $$"}).code == -SIGUSR1);
  CHECK(warpdog_with({"run", "--", "ls", "/proc/self/fd"}).out == run({"ls", "/proc/self/fd"}).out);
}

TEST_CASE("times are taken as `timeout` and people write them") {
  using namespace std::chrono_literals;
  for (const auto& [text, time] : std::map<std::string, std::chrono::milliseconds>{{"30", 30s},
                                                                                   {"30 s", 30s},
                                                                                   {"5min", 5min},
                                                                                   {"90S", 90s},
                                                                                   {"1d", 24h},
                                                                                   {".5", 500ms},
                                                                                   {"2 hours", 2h},
                                                                                   {"7ms", 7ms}}) {
    CHECK(warpdog::detail::parse_duration(text) == time);
    CHECK(warpdog_with({"run", "--stall-timeout", text, "--", "true"}).code == 0);
  }
}

TEST_CASE("a report can go to the standard output") {
  const Outcome outcome = warpdog_with({"run", "--json", "/dev/stdout", "--", "echo", "first"});
  CHECK(outcome.out.starts_with("first\n{"));
  CHECK(has(outcome.out, R"("findings": [])"));
}

TEST_CASE("a saved report is private and opens by its id or as the last") {
  const Scratch files;
  const std::string store = "WARPDOG_STORE=" + (files / "store");
  const auto stall = [&](const char* scenario) {
    return run(
        {store, warpdog_binary(), "run", "--json", "report.json", "--", program("barriers"), scenario, "broken"});
  };
  const Outcome first = stall("early_return"), second = stall("other_barrier");
  const auto report = [&](const std::string& name) { return run({store, warpdog_binary(), "report", name}).out; };
  CHECK(has(report(first.report.id), "block 5 returned"));
  CHECK(first.err.starts_with(report(first.report.id)));
  CHECK(has(report("last"), second.report.id));

  const std::string file = files / ("store/" + first.report.id + ".json");
  CHECK(report(file) == report(first.report.id));
  CHECK(warpdog_with({"report", "--format", "json", file}).out == run({"cat", file}).out);
  CHECK(run({"stat", "-c", "%a", files / "store", file}).out == "700\n600\n");
}
