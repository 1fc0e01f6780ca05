// The options and help of each command.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/cli/commands.hpp"
#include "tools/explore/explore.hpp"

namespace warpdog {

void add_run_options(CLI::App& command, RunOptions& options);
void add_timeout_options(CLI::App& command, TimeoutOptions& options);
void add_explore_options(CLI::App& command, ExploreOptions& options);
void add_daemon_options(CLI::App& command, DaemonOptions& options);
void add_env_options(CLI::App& command, EnvOptions& options);
void add_top_options(CLI::App& command, TopOptions& options);
void add_report_options(CLI::App& command, ReportOptions& options);
void add_inspect_options(CLI::App& command, ReportOptions& options);

}  // namespace warpdog
