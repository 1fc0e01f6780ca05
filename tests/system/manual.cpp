// The manual's commands run, its snippets compile, its reports are real and its links lead somewhere.
#include "tests/system/manual.hpp"

#include <fmt/format.h>

#include <regex>

#include "tests/system/daemon.hpp"

using namespace harness;

namespace {

const std::filesystem::path repository_root = WARPDOG_SOURCE_DIR;

Words code_blocks(const std::string& page, const std::string& language) {
  Words blocks;
  std::istringstream text(contents_of(repository_root / page));
  bool is_inside = false;
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with("```")) {
      is_inside = line == "```" + language;
      if (is_inside) blocks.emplace_back();
    } else if (is_inside) {
      blocks.back() += line + "\n";
    }
  }
  return blocks;
}

Words pages() {
  Words all = {"README.md"};
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(repository_root / "docs"))
    if (path.extension() == ".md") all.push_back("docs/" + path.filename().string());
  return all;
}

// Runs a script as a reader would, in a clone that has been built. The exit code 124 is no failure.
Outcome as_a_reader(const TestDaemon& daemon, const std::string& script) {
  return run(daemon.with({"bash", "-c",
                          R"sh(ln -s "$0" build && ln -s "$1/runtime" . && cp -r "$2"/* . && chmod +x bin/* tools/*
                             PATH=$PWD/bin:$0/bin:$PATH:/usr/local/cuda/bin
                             trap '(($? == 124)) || { echo "failed: $BASH_COMMAND" >&2; exit 1; }' ERR
                             )sh" +
                              script + "true",
                          build_directory(), repository_root, daemon.files / "clone"}));
}

// Programs that are not warpdog's do nothing, but for a job that hangs on a driver with no GPU behind it.
void lay_out_a_clone(const Scratch& files) {
  for (const char* directory : {"clone/bin", "clone/tools"}) std::filesystem::create_directories(files / directory);
  for (const char* name :
       {"bin/python", "bin/pytest", "bin/pip", "bin/mpirun", "bin/sudo", "bin/systemctl", "tools/dev"})
    (void)files.write(fmt::format("clone/{}", name), "#!/bin/sh\n");
  (void)files.write("clone/relax.cu", snippet("README.md", "cpp"));
  (void)files.write("clone/bin/torchrun",
                    "#!/bin/sh\n[ -z \"$WARPDOG_JOB\" ] ||\n"
                    "exec build/tests/fake_driver/fake_launches exported stuck:100000 cuCtxSynchronize\n");
}

}  // namespace

std::string harness::snippet(const std::string& page, const std::string& language, std::string_view part) {
  for (const std::string& block : code_blocks(page, language))
    if (has(block, part)) return block;
  throw std::runtime_error(fmt::format("{} has no snippet with {}", page, part));
}

TEST_CASE("manual: its commands run") {
  const TestDaemon daemon;
  lay_out_a_clone(daemon.files);
  if (run({"sh", "-c", "PATH=$PATH:/usr/local/cuda/bin command -v nvcc"}).code != 0) {
    skip("nvcc, for some of its lines", "install the CUDA Toolkit");
    (void)daemon.files.write("clone/bin/nvcc", "#!/bin/sh\ncp /bin/true relax\n");
  }
  for (const std::string& page : pages()) {
    std::string script = "export LD_LIBRARY_PATH=$0/tests/fake_driver\n";
    for (const std::string& block : code_blocks(page, "sh")) script += block;
    script += "kill $(jobs -p) 2>/dev/null || true\n";
    // A reader takes a moment after starting a job, and one with no GPU sees the GPU's program fail.
    script = std::regex_replace(script, std::regex(" &\n"), " &\nuntil warpdog top | grep -q stuck; do :; done\n");
    script = std::regex_replace(script, std::regex("(nvcc .* -o relax\n.*)"), "$1 || (($$? == 128 + 6 || $$? == 124))");
    const Outcome outcome = as_a_reader(daemon, script);
    CHECK_MESSAGE(outcome.code == 0, page, outcome);
  }
}

TEST_CASE("manual: each kind of finding has a real report") {
  const TestDaemon daemon;
  lay_out_a_clone(daemon.files);
  const auto line_with = [](const std::string& text, const char* start) {
    const std::size_t at = text.find(start);
    return at == std::string::npos ? "" : text.substr(at, text.find('\n', at + 1) - at);
  };
  std::string kinds;
  for (const std::string& shown : code_blocks("docs/findings.md", "console")) {
    const std::string found = as_a_reader(daemon, line_with(shown, "$ ").substr(2) + " 2>&1\n").out;
    for (const char* start : {"warpdog: ", "\n  fix ", "\n  finding "})
      CHECK(line_with(found, start) == line_with(shown, start));
    kinds += line_with(found, "\n  finding ");
  }
  // The executor has no ranks.
  for (const auto& kind : warpdog::kind_names)
    CHECK_MESSAGE(has(is_of_ranks(kind.value) ? contents_of(repository_root / "docs/findings.md") : kinds, kind.name),
                  kind.name);
}

TEST_CASE("manual: its snippets compile") {
  const Scratch files;
  std::string all;
  for (const std::string& page : pages()) all += fmt::format("{}", fmt::join(code_blocks(page, "cpp"), "\n"));
  const Outcome outcome = run({cpu_compiler(), "-O0", "-c", "-Wall", "-Werror", files.write("all.cu", all)});
  CHECK_MESSAGE(outcome.code == 0, outcome);
}

TEST_CASE("manual: its links lead somewhere, and it has every option") {
  const std::regex link(R"([^&]\]\(([^)#]+))"), option("--[a-z-]+");
  for (const std::string& page : pages()) {
    const std::string text = contents_of(repository_root / page);
    for (auto found = std::sregex_iterator(text.begin(), text.end(), link); found != std::sregex_iterator(); ++found)
      CHECK_MESSAGE(exists((repository_root / page).parent_path() / found->str(1)), page, ": ", found->str(1));
  }
  const std::string described = contents_of(repository_root / "docs/commands.md");
  for (const char* command : {"run", "explore", "report", "list", "daemon", "env", "inspect", "top", "doctor"}) {
    const std::string help = run({warpdog_binary(), command, "--help"}).out,
                      options = help.substr(0, help.find("Example: "));
    CHECK(options != help);
    for (auto found = std::sregex_iterator(options.begin(), options.end(), option); found != std::sregex_iterator();
         ++found)
      CHECK_MESSAGE(has(described, found->str()), command, " ", found->str());
  }
}
