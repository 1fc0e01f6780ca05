// The wheel, installed outside the checkout, and its plug-in under real pytest and pytest-xdist.
#include <fmt/core.h>

#include <boost/property_tree/xml_parser.hpp>
#include <regex>

#include "instrumentation/system/files.hpp"
#include "tests/system/fake_gpu.hpp"

using namespace harness;
using namespace warpdog;

namespace {

// Debian's, which has its packages.
constexpr const char* system_python = "/usr/bin/python3";

bool has_python_tools() {
  const bool has_all = std::filesystem::exists(system_python) &&
                       run({system_python, "-c", "import ensurepip, pip, pytest_timeout, wheel, xdist"}).code == 0;
  if (!has_all) skip("pip, wheel, venv, pytest-xdist or pytest-timeout", "tools/dev extras");
  return has_all;
}

class Environment {
 public:
  Environment() {
    const Outcome made = run({std::string("WARPDOG_BUILD=") + build_directory().string(), "sh", "-ec", R"(
        mkdir -p "$1/source/tools" && cd "$0" && cp -r pyproject.toml setup.py CMakeLists.txt README.md LICENSE "$1/source"
        cp -r tools/python "$1/source/tools" && cd "$1"
        $2 -m pip wheel --no-index --no-deps --no-build-isolation ./source && rm -r source
        $2 -m venv --system-site-packages --without-pip venv && venv/bin/python -m pip install --no-index ./*.whl)",
                              WARPDOG_SOURCE_DIR, files / ".", system_python});
    REQUIRE_MESSAGE(made.code == 0, made);
  }

  [[nodiscard]] std::string bin(const std::string& name) const { return files / ("venv/bin/" + name); }

  // Of these tests, which can launch on the fake driver.
  [[nodiscard]] Outcome pytest(const std::string& tests, const Words& options) const {
    (void)files.write("test_kernels.py", R"(import ctypes, os, subprocess, time, pytest
def launch(ms):
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuLaunchKernel(b"k", ms, 1, 1, 64, 1, 1, 0, None, None, None)
    driver.cuCtxSynchronize()  # blocked
)" + tests);
    // Each worker has a GPU of its own.
    (void)files.write("conftest.py", "import os\nos.environ['FAKE_STATE'] += str(os.getpid())\n");
    Words command = {"WARPDOG_STORE=" + (files / "store"),
                     "env",
                     "-C",
                     files / ".",
                     bin("python"),
                     "-m",
                     "pytest",
                     "-p",
                     "no:cacheprovider",
                     "--junitxml=junit.xml",
                     "--strict-markers"};
    command.insert(command.end(), options.begin(), options.end());
    return run(FakeGpu().with_driver(command));
  }

  // By the tests' names; empty for one that has not failed.
  [[nodiscard]] std::map<std::string, std::string> failures() const {
    boost::property_tree::ptree tree;
    read_xml(files / "junit.xml", tree);
    std::map<std::string, std::string> found;
    for (const auto& [tag, test] : tree.get_child("testsuites.testsuite"))
      if (tag == "testcase") found[test.get<std::string>("<xmlattr>.name")] += test.get("failure", "");
    return found;
  }

  Scratch files;
};

std::string five_tests() {
  return fmt::format(R"(
def test_first(): launch(1)
@pytest.mark.warpdog(kernel_timeout="300ms")
@pytest.mark.parametrize("label", ["<b> & c"])
def test_in_process(label): launch(100000)
def test_without_the_marker(): launch(700)
def test_in_a_child(): subprocess.run(["{}", "on_signal", "broken"])
def test_last(): launch(1)
)",
                     program("jobs"));
}

}  // namespace

TEST_CASE("wheel: it is for all versions of Python, and has the command, its libraries and the headers") {
  if (!has_python_tools()) return;
  const Environment installed;
  const std::regex name(R"(warpdog-[0-9.]+-py3-none-manylinux_2_\d+_\w+\.whl)");
  CHECK(std::ranges::any_of(entries_of(installed.files / "."),
                            [&](const auto& path) { return std::regex_match(path.filename().string(), name); }));
  const std::string python = installed.bin("python");
  const std::string libraries =
      run({"sh", "-c", R"sh(ldd "$($0 -c 'import warpdog; print(warpdog.get_command())')")sh", python}).out;
  for (const char* library : {"spdlog", "fmt", "elf", "dw"})
    CHECK_MESSAGE(
        std::regex_search(libraries, std::regex(fmt::format("lib{}.so[0-9.]* => .*/venv/.*/bundled/", library))),
        libraries);

  const std::string source = installed.files.write("solver.cpp", "#include <warpdog/site.hpp>\nint main() {}\n");
  CHECK(run({"sh", "-c", R"sh(g++ -fsyntax-only -I "$($0 -c 'import warpdog; print(warpdog.get_include())')" "$1")sh",
             python, source})
            .code == 0);
  const Words on_fake_driver = {"run",      "--kernel-timeout", "100ms",    "--", fake_driver() / "fake_launches",
                                "exported", "stuck:100000",     "cuMemFree"};
  for (Words command : {Words{python, "-m", "warpdog"}, Words{installed.bin("warpdog")}}) {
    command.insert(command.end(), on_fake_driver.begin(), on_fake_driver.end());
    CHECK(has(run(FakeGpu().with_driver(command)).err, "stall in stuck"));
  }
  const Words ignored = {"grep", "SigIgn", "/proc/self/status"};
  CHECK(run({installed.bin("warpdog"), "run", "--", ignored[0], ignored[1], ignored[2]}).out ==
        run(watched(ignored)).out);
  CHECK_FALSE(has(run({"env", "-i", "LANG=C", installed.bin("warpdog"), "run", "--", "/usr/bin/env"}).out, "LC_CTYPE"));
  CHECK(has(run({installed.bin("warpdog-cpu-c++"), "--version"}).out, "g++"));
}

TEST_CASE("pytest: a test that hangs fails with its report, and the others go on") {
  if (!has_python_tools()) return;
  const Environment installed;
  for (const Words& options :
       {Words{"--warpdog"}, {"-o", "warpdog=true", "-n", "2", "--timeout=60"}, {"--warpdog", "--dist=loadfile"}}) {
    const Outcome outcome = installed.pytest(five_tests(), options);
    INFO(outcome);
    CHECK(outcome.code == 1);
    CHECK(has(outcome.out, "2 failed, 3 passed"));
    std::map<std::string, std::string> failures = installed.failures();
    CHECK(failures.size() == 5);
    const std::string& own = failures["test_in_process[<b> & c]"];
    CHECK((has(own, "stall in k<<<100000") && has(own, "# blocked") &&
           has(own, "test_kernels.py::test_in_process[<b> & c]")));
    CHECK((has(failures["test_in_a_child"], "block 1 returned") &&
           has(failures["test_in_a_child"], "::test_in_a_child")));
    std::smatch id;
    REQUIRE(std::regex_search(outcome.out, id,
                              std::regex(R"(tests that hung[^]*::test_in_a_child  \(warpdog report (\w+)\))")));
    CHECK(has(run({"WARPDOG_STORE=" + (installed.files / "store"), installed.bin("warpdog"), "report", id.str(1)}).out,
              "block 1 returned"));
  }
}

TEST_CASE("pytest: it leaves other failures alone, and tells of a stall that pytest-timeout has ended") {
  if (!has_python_tools()) return;
  const Environment installed;
  CHECK(installed
            .pytest("@pytest.mark.warpdog(stall_timeout=1)\ndef test_a(): assert not os.environ.get('WARPDOG_SOCKET', "
                    "'').startswith('@warpdog-')\n",
                    {})
            .code == 0);
  const Outcome outcome = installed.pytest(R"(
def test_crashes(): os._exit(3)
@pytest.mark.timeout(7, method="thread")
def test_timed_out(): launch(100000)
def test_passes(): pass
)",
                                           {"--warpdog"});
  INFO(outcome);
  CHECK((has(outcome.out, "2 failed, 1 passed") &&
         has(outcome.out, "crashed while running 'test_kernels.py::test_crashes'")));
  CHECK(has(installed.failures()["test_timed_out"], "interrupted stall in k"));

  const Outcome ending = installed.pytest("import atexit\ndef test_a(): atexit.register(launch, 100000)\n",
                                          {"--warpdog", "--warpdog-kernel-timeout=200ms"});
  CHECK_MESSAGE((ending.code == 1 && has(ending.out, "a hang outside any test")), ending);
  const Outcome collecting =
      installed.pytest("launch(100000)\ndef test_a(): pass\n", {"--warpdog", "--warpdog-kernel-timeout=200ms"});
  CHECK_MESSAGE((collecting.code == 1 && has(collecting.out + collecting.err, "hung during collection")), collecting);
}

TEST_CASE("pytest: a bad option or marker gets one clear line") {
  if (!has_python_tools()) return;
  const Environment installed;
  for (const auto& [option, says] :
       std::map<std::string, std::string>{{"--warpdog-stall-timeout=soon", "\"soon\" is not a time"},
                                          {"-owarpdog_options=--nothing", "--nothing"},
                                          {"-pno:xdist", "needs pytest-xdist"},
                                          {"--pdb", "no debugger"}}) {
    const Outcome outcome = installed.pytest("def test_a(): pass\n", {"--warpdog", option});
    CHECK_MESSAGE((outcome.code == 4 && has(outcome.err, says) && outcome.err.find('\n') + 2 >= outcome.err.size()),
                  outcome);
  }
  const Outcome outcome = installed.pytest(R"(
@pytest.mark.warpdog(stall_timeout=-1)
def test_a(): pass
@pytest.mark.warpdog(timeout=5)
def test_b(): pass
@pytest.mark.warpdog(stall_timeout=None, kernel_timeout=1.5)
def test_c(): pass
)",
                                           {"--warpdog"});
  INFO(outcome);
  CHECK((has(outcome.out, "1 passed, 2 errors") && has(outcome.out, "\"-1\" is not a time") &&
         has(outcome.out, "takes only stall_timeout")));
  CHECK_FALSE(has(outcome.out, "_pytest_worker.py"));
}
