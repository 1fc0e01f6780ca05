// The package, and projects that use warpdog, as a new user would make them.
#include <nlohmann/json.hpp>

#include "tests/system/harness.hpp"
#include "tests/system/manual.hpp"

using namespace harness;

namespace {

void must_run(const Words& command) {
  const Outcome outcome = run(command);
  REQUIRE_MESSAGE(outcome.code == 0, outcome);
}

std::string getting(std::string_view how) { return snippet("docs/getting-started.md", "cmake", how); }

const char* const relax_test = "enable_testing()\nadd_test(NAME relax COMMAND relax_cpu)\n";
std::string relax_program() { return snippet("docs/cpu-executor.md", "cmake") + relax_test; }

// Configures a project that is made of the manual's snippets, and returns its build directory.
std::string configure_outside(const Scratch& files, const std::string& lists, const Words& options) {
  std::filesystem::create_directory(files / "outside");
  (void)files.write("outside/CMakeLists.txt", "cmake_minimum_required(VERSION 3.22)\nproject(outside CXX)\n" + lists);
  (void)files.write("outside/relax.cu", snippet("README.md", "cpp"));
  (void)files.write("outside/solver.cpp", "#include <warpdog/site.hpp>\nint main() {}\n");
  Words command = {
      "cmake", "-GNinja", "-S", files / "outside", "-B", files / "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"};
  command.insert(command.end(), options.begin(), options.end());
  must_run(command);
  return files / "build";
}

// A repository of the sources as they are now.
std::string repository(const Scratch& files) {
  must_run({"sh", "-c",
            R"(mkdir "$1" && cd "$0" && cp -r CMakeLists.txt cmake runtime "$1" && cd "$1" && git init -qb main &&
               git add . && git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm all)",
            WARPDOG_SOURCE_DIR, files / "warpdog"});
  return "-DWARPDOG_URL=file://" + (files / "warpdog");
}

}  // namespace

TEST_CASE("package: it works from wherever it is moved to, with CMake and without") {
  const Scratch files;
  must_run({"cmake", "--install", build_directory(), "--prefix", files / "first"});
  const std::string root = files / "moved here";
  std::filesystem::rename(files / "first", root);
  const std::string headers = WARPDOG_SOURCE_DIR "/runtime", built = build_directory() / "runtime";
  CHECK(run({"grep", "-rIlF", "-e", headers, "-e", built, "-e", files / "first", root}).out == "");

  const std::string build =
      configure_outside(files, getting("find_package") + relax_program() + snippet("docs/ci.md", "cmake"),
                        {"-DCMAKE_PREFIX_PATH=" + root, "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON"});
  must_run({"cmake", "--build", build});
  CHECK(has(run({"ctest", "--test-dir", build, "--output-on-failure"}).out, "block 5 returned without arriving"));

  must_run({root + "/bin/warpdog-cpu-c++", "-O0", files / "outside/relax.cu", "-o", files / "relax"});
  CHECK(has(run({root + "/bin/warpdog", "run", "--", files / "relax"}).err, "block 5 returned without arriving"));

  const std::string fake = build_directory() / "tests/fake_driver";
  CHECK(has(run({"LD_LIBRARY_PATH=" + fake, root + "/bin/warpdog", "run", "--kernel-timeout", "100ms", "--",
                 fake + "/fake_launches", "exported", "stuck:100000", "cuCtxSynchronize"})
                .err,
            "stall in stuck"));
}

TEST_CASE("package: CPack gives a .deb and a .tar.gz") {
  if (!is_installed("dpkg-shlibdeps") || !is_installed("file")) return;
  const Scratch files;
  must_run({"cpack", "--config", build_directory() / "CPackConfig.cmake", "-B", files / "."});
  const std::string listed =
      run({"sh", "-c", R"(cd "$0" && dpkg-deb -f *.deb Depends && dpkg-deb -c *.deb && tar -tf *.tar.gz)", files / "."})
          .out;
  for (const char* part :
       {"libelf1", "./usr/lib/warpdog/libcuda.so.1", "./usr/lib/systemd/user/warpdog.service", "Linux/bin/warpdog\n"})
    CHECK_MESSAGE(has(listed, part), listed);
}

TEST_CASE("package: FetchContent gives the runtime and the executor") {
  const Scratch files;
  const std::string build =
      configure_outside(files, getting("FetchContent") + relax_program(),
                        {repository(files), "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"});
  must_run({"cmake", "--build", build});
  CHECK(text_of(only_finding(run(watched({build + "/cpu/relax"}))).culprits) == "block 5");
  CHECK(has(run({"ctest", "--test-dir", build, "-N"}).out, "Total Tests: 1\n"));
}

TEST_CASE("package: under FetchContent, warpdog_watch_tests says what it lacks") {
  const Scratch files;
  (void)files.write("CMakeLists.txt",
                    "cmake_minimum_required(VERSION 3.25)\nproject(outside CXX)\nadd_subdirectory(\"" WARPDOG_SOURCE_DIR
                    "\" warpdog)\nwarpdog_watch_tests()\n");
  CHECK(has(run({"cmake", "-S", files / ".", "-B", files / "build"}).err, "WARPDOG_COMMAND"));
}

TEST_CASE("package: the runtime alone needs no Boost, and brings only an include path") {
  const Scratch files;
  const std::string build = configure_outside(
      files, getting("FetchContent") + "add_executable(solver solver.cpp)\n" + getting("warpdog::runtime"),
      {repository(files), "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON"});
  must_run({"cmake", "--build", build});
  const auto commands = nlohmann::json::parse(contents_of(build + "/compile_commands.json"));
  REQUIRE(commands.size() == 1);
  std::istringstream words(commands[0]["command"].get<std::string>());
  for (std::string word; words >> word;)
    CHECK_MESSAGE((!word.starts_with('-') || word == "-o" || word == "-c" || word.ends_with("/runtime/include")), word);
}

TEST_CASE("package: the headers compile for the oldest and the newest GPU") {
  if (!is_installed("nvcc", "install the CUDA Toolkit")) return;
  const std::string source = WARPDOG_SOURCE_DIR, listed = run({"nvcc", "--list-gpu-code"}).out;
  for (const std::string architecture : {"sm_75", has(listed, "sm_120") ? "sm_120" : "sm_90"})
    must_run({"nvcc", "-std=c++17", "-cubin", "-arch=" + architecture, "-I" + source + "/runtime/include",
              source + "/tests/programs/visibility.cu"});
}
