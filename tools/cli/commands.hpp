// The commands other than `run` and `explore`. Each returns its exit code, or throws std::runtime_error.
#pragma once

#include "daemon/policy/policy.hpp"
#include "tools/formats/formats.hpp"

namespace warpdog {

struct DaemonOptions {
  Policy policy;
  std::optional<std::string> metrics;
};
int serve(const DaemonOptions& options);

struct EnvOptions {
  std::string job;
  bool dump = false;
};
int print_environment(const EnvOptions& options);

struct TopOptions {
  bool once = false;
  Duration interval = std::chrono::seconds(1);
};
int top(const TopOptions& options);

struct ReportOptions {
  std::string name, nvdisasm;
  std::vector<std::string> later_dumps;
  SourceMap source_map;
  Format format = Format::text;
  bool dump = false;
};
int print_report(const ReportOptions& options);
int inspect(const ReportOptions& options);
int list_reports(bool every_one);

// The patient only runs a kernel, for another `warpdog doctor` to sample.
int doctor(bool is_the_patient);

// Throws std::runtime_error if it cannot.
void write_out(const std::string& text);

}  // namespace warpdog
