// What other programs make of each format: an XML parser, a browser, CTest and pytest.
#include <fmt/core.h>

#include <boost/property_tree/xml_parser.hpp>
#include <nlohmann/json.hpp>

#include "daemon/report/job_verdict.hpp"
#include "daemon/report/json.hpp"
#include "tests/system/recorded.hpp"

using namespace harness;
using namespace warpdog;

namespace {

const std::string hostile =
    "</script><img src=x onerror=alert(1)>]]>\"'&%0A{0}[a](1)\n::stop-commands::x\x1b[2J##[error]";

Report stall(const char* scenario, const std::string& label = "step") {
  return run(watched({"LABEL=" + label, program("jobs"), scenario, "broken"})).report;
}

// With hostile text in the kernel's name, the primitive's label and the path.
Report hostile_report() {
  Report report = stall("on_signal", hostile);
  ReportedFinding& finding = report.findings.at(0);
  finding.kernel = hostile;
  finding.site = finding.waiters.at(0).site = {"::a b,c:" + hostile.substr(9) + ".cu", 3};
  report.source[finding.site] = hostile;
  report.notes = {hostile};
  return report;
}

std::string as(const char* format, const Report& report) {
  const Scratch files;
  const Outcome outcome = run({fmt::format("GITHUB_WORKSPACE={}", WARPDOG_SOURCE_DIR), warpdog_binary(), "report",
                               "--format", format, files.write("r.json", to_json(report))});
  CHECK_MESSAGE(outcome.code == 0, outcome);
  CHECK(std::ranges::all_of(outcome.out, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  return outcome.out;
}

boost::property_tree::ptree suite_in(const std::string& xml) {
  boost::property_tree::ptree tree;
  std::istringstream text(xml);
  read_xml(text, tree);
  return tree.get_child("testsuites.testsuite");
}

// Opens the page in a browser, and returns what the body of a function returns there.
std::string in_a_browser(const Report& report, const std::string& script) {
  const Scratch files;
  const std::string probe =
      "<script>const all = (s) => [...document.querySelectorAll(s)], text = (s) => all(s).map((n) => "
      "n.textContent).join('|');"
      "document.body.textContent = 'begin:' + (() => {" +
      script + "})() + ':end'</script>";
  Words command = {"chromium",
                   "--headless",
                   "--disable-gpu",
                   "--no-first-run",
                   "--disable-background-networking",
                   "--disable-component-update",
                   "--user-data-dir=" + (files / "profile"),
                   "--dump-dom",
                   files.write("page.html", as("html", report) + probe)};
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  const std::string page = run(command).out;
  const std::size_t begin = page.find("<body>begin:") + 12;
  REQUIRE_MESSAGE(has(page, "<body>begin:"), "the page's script failed");
  return page.substr(begin, page.rfind(":end") - begin);
}

std::string outside_project(const std::string& rest) {
  return fmt::format(R"(cmake_minimum_required(VERSION 3.22)
project(outside NONE)
enable_testing()
add_executable(warpdog::warpdog IMPORTED)
set_target_properties(warpdog::warpdog PROPERTIES IMPORTED_LOCATION {})
include({}/cmake/watch_tests.cmake)
{})",
                     warpdog_binary(), WARPDOG_SOURCE_DIR, rest);
}

}  // namespace

TEST_CASE("formats: each marks the guilty line") {
  const Report report = stall("on_signal");
  const Index line = report.findings.at(0).site.line;
  const auto suite = suite_in(as("junit", report));
  CHECK(suite.get<int>("<xmlattr>.failures") == 1);
  CHECK(suite.get<std::string>("testcase.<xmlattr>.file") == "tests/programs/jobs.cu");
  CHECK(has(suite.get<std::string>("testcase.failure"), "block 1: exited"));
  CHECK(suite_in(as("junit", {})).get<int>("<xmlattr>.failures") == 0);

  const nlohmann::json log = nlohmann::json::parse(as("sarif", report))["runs"][0];
  const nlohmann::json& result = log["results"][0];
  CHECK(log["tool"]["driver"]["rules"][result["ruleIndex"].get<std::size_t>()]["id"] == "exited-early");
  CHECK(result["locations"][0]["physicalLocation"] ==
        nlohmann::json{{"artifactLocation", {{"uri", "tests/programs/jobs.cu"}}}, {"region", {{"startLine", line}}}});

  Report unplaced = report;
  unplaced.findings.at(0).site = {};
  CHECK(has(as("sarif", unplaced), R"("uri": "jobs")"));

  CHECK(
      as("github", report)
          .starts_with(fmt::format(
              "::error file=tests/programs/jobs.cu,line={},title=warpdog%3A exited-early in exchange::block 1", line)));
}

TEST_CASE("formats: a run writes those that it is asked for, and annotates on GitHub") {
  const Scratch files;
  Words command = watched({program("jobs"), "on_signal", "broken"},
                          {"--junit", files / "a", "--sarif", files / "b", "--html", files / "c"});
  command.insert(command.begin(), "GITHUB_ACTIONS=true");
  CHECK(has(run(command).err, "\n::error file="));
  for (const char* name : {"a", "b", "c"}) CHECK(has(contents_of(files / name), "block 1 returned"));
}

TEST_CASE("formats: a program's text stays text") {
  const Report report = hostile_report();
  CHECK(report_in(as("json", report)).findings.at(0).kernel == hostile);
  CHECK(has(suite_in(as("junit", report)).get<std::string>("testcase.<xmlattr>.name"), printable(hostile)));

  const nlohmann::json result = nlohmann::json::parse(as("sarif", report))["runs"][0]["results"][0];
  CHECK(has(result["message"]["text"], R"({{0}}\[a\](1))"));
  const std::string uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
  CHECK(uri.starts_with("%3A%3Aa%20b%2Cc%3A%3Cimg"));

  const std::string annotation = as("github", report);
  CHECK(std::ranges::count(annotation, '\n') == 1);
  CHECK(annotation.starts_with("::error file=%3A%3Aa b%2Cc%3A<img"));
  CHECK(has(annotation, "%250A"));

  std::istringstream text(as("text", report));
  for (std::string line; std::getline(text >> std::ws, line);) CHECK((!line.starts_with("::") && !has(line, "##[")));
}

TEST_CASE("formats: text is short for a million blocks, and has colour only on a terminal") {
  const Report report = stall("million");
  CHECK(std::ranges::count(as("text", report), '\n') < 30);
  if (!is_installed("script", "apt install bsdutils")) return;
  const Scratch files;
  const std::string command = warpdog_binary() + " report " + files.write("r.json", to_json(report));
  CHECK(has(run({"NO_COLOR=", "TERM=xterm", "script", "-qc", command, "/dev/null"}).out, "\x1b[31m"));
  CHECK(!has(run({"NO_COLOR=1", "TERM=xterm", "script", "-qc", command, "/dev/null"}).out, "\x1b"));
}

TEST_CASE("page: a grid of a million blocks opens down to the warps of one") {
  if (!is_installed("chromium")) return;
  CHECK(in_a_browser(stall("million"), R"(
    const cells = () => all('.map button.cell'), whole = cells().length;
    cells()[0].click();
    const kinds = new Set(cells().map((cell) => cell.textContent));
    cells()[5].click();
    return [whole, [...kinds].join(''), text('.warps h2'), text('.warps .cell'), all('.edge').length, text('mark').includes('// root'),
            performance.getEntriesByType('resource').length];)") ==
        "1024,wX,The warps of block 5,0w|1w|2w|3w,1,true,0");
}

TEST_CASE("page: it shows the verdict and the last events, and markup as text") {
  if (!is_installed("chromium")) return;
  CHECK(in_a_browser(hostile_report(),
                     "return [all('img').length, text('h1').includes('</scr' + 'ipt><img src=x'), text('.map "
                     "button.cell'), text('li').includes('context aborted')];") == "0,true,w|X|w,true");
  const Report cycle = run(watched({program("barriers"), "other_barrier", "broken"})).report;
  CHECK(in_a_browser(cycle, "return [all('svg g').length, all('.edge').length];") == "2,2");
  CHECK(in_a_browser({}, "return text('h1');") == "No hang was diagnosed");
}

TEST_CASE("page: its graph has the signals, and a dump has no last events") {
  if (!is_installed("chromium")) return;
  const Recorded dumps;
  const Report report = report_in(run({dumps.listings(), warpdog_binary(), "report", "--format", "json", "--nvdisasm",
                                       replayed_nvdisasm, dumps.path("lock_across_barrier")})
                                      .out);
  CHECK(in_a_browser(report,
                     "return [text('svg text').includes('due from thread 0 of block 0'), all('.edge').length, "
                     "text('h2').includes('Last events')];") == "true,3,false");
}

TEST_CASE("page: a map of the ranks opens into a rank's kernel and stacks") {
  if (!is_installed("chromium")) return;
  Report report = stall("on_signal");
  report.processes.at(0).rank = "1";
  report.processes[0].doing = {RankState::Activity::in_kernel};
  for (const int rank : {0, 2})
    report.processes.push_back(
        {.process = rank + 1,
         .rank = std::to_string(rank),
         .doing = {RankState::Activity::in_collective, {{"AllReduce"}}},
         .host = {.threads = {{.call = "cuMemFree", .stack = {{{"<img>", {"train.py", 88}}}}}}}});
  judge_job(report);
  CHECK(in_a_browser(report, R"(
    const kernel = text('.rank .map button.cell');
    all('.ranks > .cells button')[2].click();
    return [text('.ranks > .cells button'), kernel, all('.rank .map').length, text('.rank pre').trim(), all('img').length];)") ==
        "w|X|w,w|X|w,0,&lt;img&gt;  train.py:88,0");
}

TEST_CASE("recipes: one CMake call puts tests under warpdog") {
  const Scratch files;
  std::filesystem::create_directory(files / "inner");
  (void)files.write("inner/CMakeLists.txt",
                    fmt::format("add_test(NAME hangs COMMAND {} on_signal broken)\n", program("jobs")));
  (void)files.write("CMakeLists.txt", outside_project(R"(warpdog_watch_tests(EXCLUDE "^bare" OPTIONS --stall-timeout 5s)
add_test(NAME "keeps; words" COMMAND sh -c [[test -n "$WARPDOG_SOCKET" && test "$#:$2" = "2:a; b"]] sh "" "a; b")
add_test(NAME bare COMMAND sh -c [[test -z "$WARPDOG_SOCKET"]])
add_subdirectory(inner)
)"));
  REQUIRE(run({"cmake", "-G", "Ninja", "-S", files / ".", "-B", files / "build"}).code == 0);
  const Outcome all = run({"ctest", "--test-dir", files / "build", "--output-on-failure"});
  CHECK_MESSAGE(has(all.out, "1 tests failed out of 3"), all);
  CHECK(has(all.out, "block 1 returned"));
  CHECK(has(run({"ctest", "--test-dir", files / "build/inner", "--output-on-failure"}).out, "block 1 returned"));
}

TEST_CASE("recipes: that call ends a stall that is not proven, unasked") {
  const Scratch files;
  (void)files.write("CMakeLists.txt", outside_project(fmt::format(R"(warpdog_watch_tests()
add_test(NAME silent COMMAND {} straggler broken)
)",
                                                                  program("jobs"))));
  REQUIRE(run({"cmake", "-G", "Ninja", "-S", files / ".", "-B", files / "build"}).code == 0);
  const Outcome outcome = run({"ctest", "--test-dir", files / "build", "--output-on-failure"});
  CHECK_MESSAGE(has(outcome.out, "stall in straggle<<<4, 32>>>: block 2 runs on"), outcome);
  CHECK(has(outcome.out, "context aborted"));
}

TEST_CASE("recipes: under pytest, the test that hangs fails and the others go on") {
  if (!is_installed("pytest-3")) return;
  const Scratch files;
  const std::string tests = files.write("test_kernels.py", fmt::format(R"(import subprocess
def test_hangs(): subprocess.run(["{0}", "on_signal", "broken"], check=True)
def test_passes(): subprocess.run(["{0}", "on_signal"], check=True)
)",
                                                                       program("jobs")));
  const Outcome outcome =
      run(watched({"pytest-3", tests}, {"--kernel-timeout", "60s", "--junit", files / "hangs.xml"}));
  CHECK(only_finding(outcome).kind == Kind::exited_early);
  CHECK(has(outcome.out, "1 failed, 1 passed"));
  CHECK(suite_in(contents_of(files / "hangs.xml")).get<int>("<xmlattr>.failures") == 1);
}
