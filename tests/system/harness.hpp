// Runs the real programs, each in a scratch directory and under a deadline.
#pragma once

#include <doctest/doctest.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>

#include "daemon/report/names.hpp"
#include "daemon/report/wording/phrases.hpp"
#include "tests/skip.hpp"

namespace harness {

using Words = std::vector<std::string>;

inline bool on_gpu = false;
bool has_gpu();

// Where the programs are: this build, or the one that WARPDOG_BUILD names.
std::filesystem::path build_directory();
// That of this build, or the one that WARPDOG_UNDER_TEST names.
std::string warpdog_binary();
std::string cpu_compiler();
// For the GPU or the CPU executor, as chosen.
std::string program(const std::string& name);
std::string example(const std::string& name);

std::string contents_of(const std::string& path);
// Empty if it fits docs/report.schema.json.
std::string schema_violations(const std::string& report);
// Which is held to the schema.
warpdog::Report report_in(const std::string& json);
// False if it does not come to hold in minutes.
bool eventually(const std::function<bool()>& holds);
// Otherwise the test is skipped, and `how` says what would make it run.
bool is_installed(const std::string& tool, const std::string& how = "tools/dev extras");
// The same, unless the suite runs on the GPU.
bool has_real_driver();

// Removed, with its contents, at the end of its scope.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }
  // Returns its path.
  [[nodiscard]] std::string write(const std::string& name, const std::string& contents) const;

 private:
  std::filesystem::path path_;
};

struct Outcome {
  int code = 0;  // or minus the signal that ended it
  std::string out, err;
  warpdog::Report report;

  // The number after "room " in the output: how many blocks the device holds.
  [[nodiscard]] warpdog::Index room() const;
};

doctest::String toString(const Outcome& outcome);

class Running {
 public:
  // Leading words of the form NAME=VALUE go into the environment.
  explicit Running(const Words& command);
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();

  [[nodiscard]] pid_t id() const { return id_; }
  // Waits until the output or the errors contain this, and returns both.
  std::string await(const std::string& text) const;  // NOLINT(modernize-use-nodiscard): waiting is the point
  [[nodiscard]] bool has_ended() const;
  // With the report, if one was written to report.json.
  Outcome finish();

 private:
  Scratch scratch_;
  pid_t id_ = 0;
  bool ended_ = false;
};

// Waits until it has printed "running" and the id of a process.
pid_t program_of(const Running& running);
std::vector<pid_t> samplers_of(pid_t program);

Outcome run(const Words& command);
// `warpdog run`, with a report and these options.
Words watched(const Words& command, const Words& options = {});

// `warpdog inspect`, left to find the program's watchdog by itself.
Words inspection_of(pid_t program, const Words& options = {});

Words exploring(const Words& command, const Words& options = {});

inline const Words impatient = {"--stall-timeout", "300ms"};

inline bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

// Such as "block 3; thread 0 of block 5".
std::string text_of(const std::vector<warpdog::Suspect>& suspects);

void check_left_alone(const Outcome& outcome);
// Checks that warpdog exited with 124 after one finding, and returns that.
warpdog::ReportedFinding only_finding(const Outcome& outcome);
// The text of the finding's line, from the report.
std::string source_of(const Outcome& outcome);

constexpr auto inferred = warpdog::Certainty::inferred, proven = warpdog::Certainty::proven;

struct Mistake {
  const char* scenario;
  warpdog::Kind kind;
  warpdog::Certainty certainty;
  // {0} is the first block that has no room, and {1} the last block of a grid that has seven too many.
  const char* culprits;
  std::string candidates = {};
  const char* says = "";
};

// Each scenario of the program gets its finding when it is broken, and is left alone when it is not.
void check_mistakes(const char* name, std::initializer_list<Mistake> mistakes);

}  // namespace harness
