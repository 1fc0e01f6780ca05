// The host's side of a report: stacks, the test, and the line of the launch.
#include <fmt/core.h>

#include <csignal>
#include <set>
#include <sstream>

#include "daemon/report/json.hpp"
#include "instrumentation/system/files.hpp"
#include "tests/system/fake_gpu.hpp"
#include "tests/system/recorded.hpp"

using namespace harness;
using namespace warpdog;

namespace {

const Words overdue = {"--kernel-timeout", "300ms", "--no-sampling"};

// PyDLL keeps the GIL while it calls.
constexpr const char* python_program = R"py(import ctypes, os, sys, threading, time
driver, kernel = ctypes.PyDLL("libcuda.so.1"), b"stuck"
def launch(ms):
    driver.cuLaunchKernel(kernel, ms, 1, 1, 64, 1, 1, 0, None, None, None)  # launch
def größe():
    launch(100000)
    driver.cuCtxSynchronize()  # blocked
def churn(depth):
    return [churn(depth - 1) for _ in range(2)] if depth else eval("lambda: 1")()
def work(until):
    while not os.path.exists(until):
        thread = threading.Thread(target=churn, args=(6,))
        thread.start(), churn(6), thread.join()
threading.Thread(target=lambda: time.sleep(100), daemon=True).start()
os.environ["PYTEST_CURRENT_TEST"] = "test_a.py::test_b[x (y)] (call)"
if sys.argv[1] == "hang": größe()
launch(1), driver.cuCtxSynchronize()
print("running", os.getpid(), flush=True)
if sys.argv[1] == "idle": time.sleep(100)  # idle
work(sys.argv[1])
)py";

// Each version that PATH has.
std::set<std::string> pythons() {
  std::set<std::string> found;
  std::istringstream folders(environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');)
    for (int minor = 8; minor <= 14; ++minor)
      if (const std::string name = fmt::format("python3.{}", minor);
          std::filesystem::exists(std::filesystem::path(folder) / name) && run({name, "-c", "import ctypes"}).code == 0)
        found.insert(name);
  if (found.empty()) skip("Python", "apt install python3");
  return found;
}

std::string line_at(const Report& report, const Site& site) {
  return report.source.contains(site) ? report.source.at(site) : "";
}

// As the manual would have it built, with frame pointers or without.
std::string build_program(const Scratch& files, const std::string& optimisation) {
  const std::string source = files.write("solver.cpp", R"(#include <dlfcn.h>
#include <chrono>
#include <thread>
int (*launch)(const char*, ...), (*synchronize)();
inline int finish() {
  return synchronize() + 1;  // blocked
}
[[gnu::noinline]] int rest() {
  std::this_thread::sleep_for(std::chrono::seconds(100));  // idle
  return 1;
}
int main(int argc, char**) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  launch = (decltype(launch))dlsym(driver, "cuLaunchKernel");
  synchronize = (decltype(synchronize))dlsym(driver, "cuCtxSynchronize");
  launch("stuck", argc > 1 ? 100000 : 1, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr);  // launch
  return finish() + rest();
}
)");
  const Outcome built = run({"g++", "-g", optimisation, source, "-o", files / "solver", "-ldl"});
  REQUIRE_MESSAGE(built.code == 0, built);
  return files / "solver";
}

}  // namespace

TEST_CASE("hosts: Python's stacks, its test and the launch's line are read while the GIL is held") {
  const Scratch files;
  const std::string script = files.write("träin.py", python_program);
  for (const std::string& python : pythons()) {
    Words options = overdue;
    options.emplace_back("--launch-lines");
    const Outcome outcome = run(FakeGpu().with_driver(watched({python, script, "hang"}, options)));
    INFO(python, outcome);
    const ReportedFinding finding = check_killed(outcome, "stuck");
    CHECK(finding.test == "test_a.py::test_b[x (y)]");
    REQUIRE(finding.host.size() == 1);
    CHECK(finding.host[0].text == "in größe, blocked in cuCtxSynchronize");
    CHECK(line_at(outcome.report, finding.host[0].site).ends_with("# blocked"));
    CHECK(line_at(outcome.report, finding.launched.value_or(Event{}).site).ends_with("# launch"));
    CHECK(has(outcome.err, "träin.py:7"));
    const std::vector<ThreadStack>& threads = outcome.report.processes.at(0).host.threads;
    REQUIRE(threads.size() == 2);
    CHECK(threads[0].stack.python.size() == 2);
    CHECK_FALSE(threads[0].stack.native.empty());
    CHECK(threads[1].stack.python.at(0).function == "<lambda>");
  }
}

TEST_CASE("hosts: reading the stacks of threads that run does them no harm") {
  const Scratch files;
  const std::string script = files.write("train.py", python_program);
  for (const std::string& python : pythons()) {
    const std::string stop = files / python;
    const FakeGpu gpu;
    Running running(gpu.with_driver(watched({python, script, stop})));
    const Words inspect = inspection_of(program_of(running));
    int with_a_line = 0;
    for (int i = 0; i < 20; ++i) with_a_line += has(run(inspect).out, "train.py:") ? 1 : 0;
    CHECK(with_a_line > 10);
    (void)files.write(python, "");
    check_left_alone(running.finish());
  }
}

TEST_CASE("hosts: a C++ program has the line of its blocked call, of its launch, and of a sleep that is interrupted") {
  for (const char* optimisation : {"-O0", "-O2"}) {
    const Scratch files;
    const FakeGpu gpu;
    const std::string solver = build_program(files, optimisation);
    const Outcome hung =
        run(gpu.with_driver(watched({solver, "hang"}, {"--kernel-timeout", "300ms", "--launch-lines"})));
    INFO(std::string(optimisation), hung);
    const ReportedFinding finding = check_killed(hung, "stuck");
    CHECK(finding.host.at(0).text == "in finish, blocked in cuCtxSynchronize");
    CHECK(line_at(hung.report, finding.host.at(0).site).ends_with("// blocked"));
    CHECK(line_at(hung.report, finding.launched.value_or(Event{}).site).ends_with("// launch"));

    // `timeout` signals the whole group, so the program is gone before it could be asked.
    const FakeGpu other;
    Words command = watched({solver});
    command.insert(command.begin(), {"timeout", "4"});
    const Outcome idle = run(other.with_driver(command));
    CHECK_MESSAGE((has(idle.err, "no kernel is running") && has(idle.err, "// idle")), idle);
    CHECK(idle.report.findings.empty());
  }
}

TEST_CASE("hosts: a job that is inspected or interrupted while its GPU is idle says so, with its stacks") {
  const Scratch files;
  const FakeGpu gpu;
  if (!is_installed("python3", "apt install python3")) return;
  Running running(gpu.with_driver(watched({"python3", files.write("train.py", python_program), "idle"})));
  const Words inspect = inspection_of(program_of(running));
  CHECK(eventually([&] {
    const std::string text = run(inspect).out;
    return has(text, "no kernel is running") && has(text, "# idle");
  }));
  kill(running.id(), SIGTERM);
  const Outcome outcome = running.finish();
  INFO(outcome);
  CHECK(outcome.code == -SIGTERM);
  CHECK((has(outcome.err, "no kernel is running") && has(outcome.err, "# idle")));
  // One that fails by itself has not hung.
  CHECK(run(FakeGpu().with_driver(
                watched({"sh", "-c", "$0 exported k:1 sleep:2500; exit 3", fake_driver() / "fake_launches"})))
            .err == "");
}

TEST_CASE("hosts: a test's id stays text in every format") {
  const std::string id = "test_a.py::test_b[<img src=x>\x1b[2J\n::error::%0A]]>]";
  const Outcome outcome =
      run(watched({"PYTEST_CURRENT_TEST=" + id + " (call)", program("jobs"), "on_signal", "broken"}));
  CHECK(only_finding(outcome).test == id);
  const Scratch files;
  const std::string saved = files.write("r.json", to_json(outcome.report));
  for (const char* format : {"text", "html", "junit", "github"}) {
    const std::string text = run({warpdog_binary(), "report", "--format", format, saved}).out;
    CHECK_MESSAGE((has(text, "test_b[") && !has(text, "\x1b") && !has(text, "\n::error::%")), format);
    CHECK_MESSAGE(has(text, "<img") == (format == std::string("text") || format == std::string("github")), format);
  }
}

TEST_CASE("hosts: nvdisasm is found among the Python packages that the program has loaded") {
  if (find_toolkit_program("nvdisasm").starts_with("/usr/local/cuda"))
    return skip("a machine without nvdisasm in /usr/local/cuda", "run it on one");
  const Recorded dumps;
  for (const char* place : {"nvidia/cu13/bin", "triton/backends/nvidia/bin"}) {
    const Scratch files;
    const std::filesystem::path packages = files / "lib/site-packages";
    create_directories(packages / place);
    copy_file(fake_driver() / "fake_launches", packages / "program");
    create_symlink(std::filesystem::path(replayed_nvdisasm), packages / place / "nvdisasm");
    const FakeGpu gpu({"FAKE_SAMPLES=" + dumps.path("pipeline"), dumps.listings(), "PATH=/usr/bin:/bin", "CUDA_HOME="});
    const Outcome outcome = run(gpu.with_driver(
        watched({packages / "program", "exported", "k:20000", "cuCtxSynchronize"}, {"--kernel-warning", "500ms"})));
    CHECK_MESSAGE(outcome.code == 124, outcome);
  }
}
