#include "tests/system/harness.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <warpdog/detail/descriptor.hpp>

#include "daemon/report/json.hpp"
#include "instrumentation/system/environment.hpp"
#include "instrumentation/system/files.hpp"
#include "instrumentation/system/spawn.hpp"

namespace harness {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace warpdog;

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 250s;
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(2ms))
    if (holds()) return true;
  return false;
}

Report report_in(const std::string& json) {
  CHECK(schema_violations(json) == "");
  return from_json(json);
}

bool is_installed(const std::string& tool, const std::string& how) {
  const bool is_found = run({"sh", "-c", "command -v " + tool}).code == 0;
  if (!is_found) skip(tool, how);
  return is_found;
}

bool has_real_driver() {
  if (!on_gpu) skip("a GPU", on_a_gpu);
  return on_gpu;
}

fs::path build_directory() {
  const fs::path named = environment("WARPDOG_BUILD");
  return named.empty() ? fs::read_symlink("/proc/self/exe").parent_path().parent_path() : named;
}

std::string warpdog_binary() {
  const std::string named = environment("WARPDOG_UNDER_TEST");
  return named.empty() ? (build_directory() / "bin/warpdog").string() : named;
}

std::string cpu_compiler() { return build_directory() / "bin/warpdog-cpu-c++"; }
std::string program(const std::string& name) { return build_directory() / "tests" / (on_gpu ? "gpu" : "cpu") / name; }
std::string example(const std::string& name) {
  return build_directory() / "examples" / (on_gpu ? "gpu" : "cpu") / name;
}

bool has_gpu() { return run({program("launches"), "has_device"}).code == 0; }

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "warpdog-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a scratch directory");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& contents) const {
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return path_ / name;
}

warpdog::Index Outcome::room() const {
  return static_cast<warpdog::Index>(std::stoul(out.substr(out.find("room ") + 5)));
}

doctest::String toString(const Outcome& outcome) {
  constexpr std::size_t most = 4000;
  return fmt::format("exit {}\n{}{}", outcome.code, outcome.out.substr(0, most), outcome.err.substr(0, most)).c_str();
}

Running::Running(const Words& command) {
  Words words = {"env",
                 "-C",
                 scratch_ / ".",
                 "WARPDOG_SOCKET=",
                 "GITHUB_ACTIONS=",
                 "GITHUB_WORKSPACE=",
                 "XDG_STATE_HOME=" + (scratch_ / "state"),
                 "WARPDOG_STORE=" + (scratch_ / "store")};
  words.insert(words.end(), command.begin(), command.end());
  const auto output = [&](const char* name) {
    return detail::descriptor(open((scratch_ / name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  };
  const detail::descriptor in(open("/dev/null", O_RDONLY | O_CLOEXEC)), out = output("out"), err = output("err");
  id_ = spawn(words, {.descriptors = {{STDIN_FILENO, in.get()}, {STDOUT_FILENO, out.get()}, {STDERR_FILENO, err.get()}},
                      .has_own_group = true});
}

Running::~Running() {
  kill(-id_, SIGKILL);
  if (!ended_) waitpid(id_, nullptr, 0);
}

std::string Running::await(const std::string& text) const {
  std::string both;
  const bool found =
      eventually([&] { return has(both = contents_of(scratch_ / "out") + contents_of(scratch_ / "err"), text); });
  REQUIRE_MESSAGE(found, "\"", text, "\" never came in: ", both);
  return both;
}

bool Running::has_ended() const {
  siginfo_t info{};
  return ended_ ||
         (waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == id_);
}

Outcome Running::finish() {
  int status = 0;
  ended_ = eventually([&] { return waitpid(id_, &status, WNOHANG) == id_; });
  Outcome outcome{WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), contents_of(scratch_ / "out"),
                  contents_of(scratch_ / "err")};
  if (has(outcome.err, "Sanitizer")) throw std::runtime_error(outcome.err);
  if (!ended_) throw std::runtime_error("it did not end: " + outcome.out + outcome.err);
  if (fs::exists(scratch_ / "report.json")) outcome.report = report_in(contents_of(scratch_ / "report.json"));
  return outcome;
}

Outcome run(const Words& command) { return Running(command).finish(); }

Words watched(const Words& command, const Words& options) {
  Words words = {warpdog_binary(), "run", "--json", "report.json"};
  words.insert(words.end(), options.begin(), options.end());
  words.insert(words.end(), {"--", "env"});
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

Words exploring(const Words& command, const Words& options) {
  Words words = {warpdog_binary(), "explore", "--json", "report.json"};
  words.insert(words.end(), options.begin(), options.end());
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

std::string text_of(const std::vector<warpdog::Suspect>& suspects) {
  Words parts;
  for (const warpdog::Suspect& suspect : suspects) parts.push_back(group_text(suspect.who));
  std::ranges::sort(parts);
  return fmt::format("{}", fmt::join(parts, "; "));
}

pid_t program_of(const Running& running) {
  const std::string said = running.await("running ");
  return std::stoi(said.substr(said.find("running ") + std::size("running")));
}

std::vector<pid_t> samplers_of(pid_t program) {
  const std::string helper = "@warpdog.helper." + std::to_string(program) + ".";
  std::vector<pid_t> found;
  for (const fs::path& process : warpdog::entries_of("/proc"))
    if (const pid_t id = std::atoi(process.filename().c_str()); id > 0 && has(contents_of(process / "cmdline"), helper))
      found.push_back(id);
  return found;
}

Words inspection_of(pid_t program, const Words& options) {
  Words words = {"env", "-u", "WARPDOG_SOCKET", warpdog_binary(), "inspect"};
  words.insert(words.end(), options.begin(), options.end());
  words.push_back(std::to_string(program));
  return words;
}

void check_left_alone(const Outcome& outcome) {
  INFO(outcome);
  CHECK(outcome.code == 0);
  CHECK(outcome.err.empty());
  CHECK(outcome.report.findings.empty());
}

warpdog::ReportedFinding only_finding(const Outcome& outcome) {
  INFO(outcome);
  CHECK(outcome.code == 124);
  REQUIRE(outcome.report.findings.size() == 1);
  CHECK(outcome.report.ran_on == (on_gpu ? Platform::gpu : Platform::cpu_executor));
  return outcome.report.findings.front();
}

std::string source_of(const Outcome& outcome) { return outcome.report.source.at(outcome.report.findings.at(0).site); }

void check_mistakes(const char* name, std::initializer_list<Mistake> mistakes) {
  for (const Mistake& mistake : mistakes) {
    const std::string scenario = mistake.scenario;
    INFO(scenario);
    check_left_alone(run(watched({program(name), scenario}, impatient)));

    // A proof must not need the timeout.
    const Words patience = mistake.certainty == proven ? Words{"--stall-timeout", "1h"} : impatient;
    const Outcome outcome = run(watched({program(name), scenario, "broken"}, patience));
    INFO(outcome);
    CHECK(outcome.code == 124);
    CHECK(outcome.report.findings.size() == 1);
    if (outcome.report.findings.empty()) continue;
    const ReportedFinding& finding = outcome.report.findings.front();
    const Index room = has(outcome.out, "room ") ? outcome.room() : 0;
    CHECK(name_of(finding.kind) == name_of(mistake.kind));
    CHECK(name_of(finding.certainty) == name_of(mistake.certainty));
    CHECK(text_of(finding.culprits) == fmt::format(fmt::runtime(mistake.culprits), room, room + 6));
    CHECK(text_of(finding.candidates) == mistake.candidates);
    // On the executor, a runaway's site is its own loop.
    const Site& wait = finding.waiters.empty() ? finding.site : finding.waiters.front().site;
    CHECK(outcome.report.source.at(finding.kind == Kind::runaway ? wait : finding.site).ends_with("// root"));
    CHECK(has(outcome.err, mistake.says));
    CHECK(finding.action == Action::aborted);
  }
}

}  // namespace harness
