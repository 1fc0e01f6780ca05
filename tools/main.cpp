// The command line.
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include <warpdog/detail/duration.hpp>
#include <warpdog/layout/schedule.hpp>

#include "daemon/post_mortem.hpp"
#include "daemon/report/files.hpp"
#include "daemon/report/json.hpp"
#include "daemon/report/source.hpp"
#include "daemon/report/store.hpp"
#include "instrumentation/dump/core.hpp"
#include "instrumentation/phrases.hpp"
#include "tools/exit_codes.hpp"
#include "tools/explore/explore.hpp"
#include "tools/gpus.hpp"
#include "tools/text.hpp"

namespace warpdog {
namespace {

using Text = const std::string&;

Duration time_in(Text text) {
  const auto time = detail::parse_duration(text);
  if (!time) throw CLI::ValidationError(fmt::format("\"{}\" is not {}", text, detail::duration_syntax));
  return *time;
}

KernelTimeout kernel_timeout_in(Text text) {
  const std::size_t equals = text.rfind('=');
  const std::string time = text.substr(equals + 1);
  return {equals == std::string::npos ? "" : text.substr(0, equals),
          time == "off" ? std::nullopt : std::optional(time_in(time))};
}

// An option that may be repeated, and whose values are taken in as they come.
CLI::Option* option(CLI::App& command, const char* name, const char* value, const char* help,
                    const std::function<void(Text)>& take) {
  return command.add_option(name)
      ->description(help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each(take);
}

std::uint64_t number_in(Text text, std::uint64_t least = 0,
                        std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) {
  std::uint64_t number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status != std::errc() || end != text.data() + text.size() || number < least || number > most)
    throw CLI::ValidationError(fmt::format("\"{}\" is not a whole number from {} to {}", text, least, most));
  return number;
}

void add_policy_options(CLI::App& command, Policy& policy) {
  option(command, "--stall-timeout", "T",
         "How long a wait with no progress may last, where no deadlock is proven (30s)",
         [&](Text text) { policy.stall_timeout = time_in(text); });
  option(command, "--kernel-timeout", "[PATTERN=]T|off",
         "End any kernel, or one whose name fits, that runs this long; may be repeated",
         [&](Text text) { policy.kernel_timeouts.push_back(kernel_timeout_in(text)); });
  command.add_flag("--fail-starved", policy.starving_is_a_stall, "Treat a starved waiter as a stall, not a warning");
  option(command, "--smallest-gpu", "SMS|NAME", "The smallest GPU to support, such as 40 or T4",
         [&](Text text) { policy.smallest_gpu = gpu_named(text); });
  option(command, "--suppress", "KIND[@FILE[:LINE]]", "Leave such findings alone; may be repeated",
         [&](Text text) { policy.suppressions.push_back(parse_suppression(text)); });
  option(command, "--suppressions", "FILE", "The same, one on each line of a file",
         [&](Text path) { std::ranges::copy(read_suppressions(path), std::back_inserter(policy.suppressions)); });
}

void add_gpu_options(CLI::App& command, RunOptions& options) {
  Policy& policy = options.policy;
  option(command, "--on-stall", "", "Trap, cancel the waits of kernels that opt in, or change nothing (abort)",
         [&](Text text) {
           policy.on_stall = text == "abort" ? OnStall::abort : text == "recover" ? OnStall::recover : OnStall::report;
         })
      ->check(CLI::IsMember({"abort", "recover", "report"}));
  option(command, "--kernel-warning", "T", "Warn of a kernel that has no timeout and runs this long (60s)",
         [&](Text text) { policy.overdue_warning = time_in(text); });
  command.add_flag("--dump", options.dump, "Diagnose a kernel that has timed out from a GPU core dump");
  option(command, "--nvdisasm", "PROGRAM", "For dumps; by default from PATH or the CUDA Toolkit",
         [&](Text path) { policy.nvdisasm = path; });
  command
      .add_flag_callback(
          "--no-launch-log", [&] { options.logs_launches = false; },
          "Leave the CUDA driver alone, and watch only warpdog's primitives")
      ->excludes("--dump", "--kernel-timeout", "--kernel-warning");
}

void add_command_options(CLI::App& command, RunOptions& options) {
  command.add_flag("--fail-warnings", options.warnings_fail, "Exit with 124 after a warning too");
  option(command, "--json", "FILE", "Write the report here too, even if nothing is found",
         [&](Text path) { options.json = path; });
  command.add_option("command", options.command, "The program and its arguments")->type_name("");
  command.positionals_at_end();
}

void add_run_options(CLI::App& command, RunOptions& options) {
  add_policy_options(command, options.policy);
  add_gpu_options(command, options);
  option(command, "--jitter", "SEED", "Add random delays at warpdog's primitives",
         [&](Text text) { options.jitter = number_in(text); });
  option(command, "--schedule", "SCHEDULE", "On the CPU executor, replay what `warpdog explore` has found",
         [&](Text text) {
           if (!layout::parse_schedule(text))
             throw CLI::ValidationError(fmt::format("\"{}\" is not {}", text, layout::schedule_syntax));
           options.schedule = text;
         });
  add_command_options(command, options);
  command.footer(
      "Exits with 124 after a stall, 125 if warpdog fails, 126 or 127 if the command cannot start, and otherwise as "
      "the\n"
      "command did.\n\nExample: warpdog run --stall-timeout 5s --json stall.json -- ./solver input.dat");
}

void add_explore_options(CLI::App& command, ExploreOptions& options) {
  option(command, "--schedules", "N", "How many to try (1000)",
         [&](Text text) { options.schedules = number_in(text, 2, 1'000'000'000); });
  option(command, "--budget", "T", "How long to search, and as long again to shrink (2m)",
         [&](Text text) { options.budget = time_in(text); });
  option(command, "--jobs", "N", "Runs at one time (one for each core)",
         [&](Text text) { options.jobs = number_in(text, 1, 256); });
  option(command, "--seed", "N", "Search other schedules (0)", [&](Text text) { options.seed = number_in(text); });
  command.add_flag("--in-order", options.in_order, "Start blocks in index order only, as every GPU so far does");
  command.add_flag_callback(
      "--no-shrink", [&] { options.shrinks = false; }, "Report the first failure as it is");
  add_policy_options(command, options.run.policy);
  add_command_options(command, options.run);
  command.callback([&] {
    options.has_stall_timeout = command.count("--stall-timeout") != 0;
    if (options.run.policy.starving_is_a_stall) options.suppressing.emplace_back("--fail-starved");
    for (const char* name : {"--suppress", "--suppressions"})
      for (Text value : command.get_option(name)->results())
        options.suppressing.insert(options.suppressing.end(), {name, value});
  });
  command.footer(
      "Exits with 124 after a hang, as the command did if it failed in another way, and with 0 if no schedule "
      "failed.\n\n"
      "Example: warpdog explore --in-order --budget 30s -- build/cpu/solver small.dat");
}

struct ReportOptions {
  std::string name, format = "text", nvdisasm;
};

std::string report_text(const ReportOptions& options) {
  std::error_code missing;
  const auto path =
      std::filesystem::exists(options.name, missing) ? options.name : find_report(store_directory(), options.name);
  if (!path)
    throw std::runtime_error(
        fmt::format("{} is neither a file nor a report in {}", options.name, store_directory().string()));
  const bool is_dump = dump::is_elf_file(*path);
  const std::string text = is_dump ? "" : read_text_file(*path);
  try {
    Report report = is_dump ? report_on_dump(read_dump(*path, options.nvdisasm)) : from_json(text);
    if (is_dump) quote_source(".", report);
    return options.format == "text" ? to_text(report) : is_dump ? to_json(report) : tidy_json(text);
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(fmt::format("{} is not a {}: {}", path->string(),
                                         is_dump ? "whole GPU core dump" : "warpdog report", failure.what()));
  }
}

int dispatch(int argc, char** argv) {
  CLI::App app("Ends a hung CUDA kernel, and says which block never arrived, why, and on which line.", "warpdog");
  app.set_version_flag("--version", "warpdog " WARPDOG_VERSION);
  app.require_subcommand(0, 1);

  RunOptions run_options;
  CLI::App& run_command = *app.add_subcommand("run", "Run a command, and its child processes, under a watchdog");
  add_run_options(run_command, run_options);

  ExploreOptions explore_options;
  CLI::App& explore_command =
      *app.add_subcommand("explore", "Search for a schedule under which a program hangs on the CPU executor");
  add_explore_options(explore_command, explore_options);

  ReportOptions report_options;
  CLI::App& report_command = *app.add_subcommand("report", "Print a saved report, or diagnose a GPU core dump");
  report_command
      .add_option("--nvdisasm", report_options.nvdisasm, "For dumps; by default from PATH or the CUDA Toolkit")
      ->type_name("PROGRAM");
  report_command.add_option("--format", report_options.format, "(text)")
      ->type_name("")
      ->check(CLI::IsMember({"text", "json"}));
  report_command.add_option("report", report_options.name, "A report's file, its id, `last`, or a dump")
      ->type_name("")
      ->required();
  report_command.footer("Example: warpdog report --format json last");

  // What follows `--` is the command's, word for word.
  char** const end = argv + argc;
  char** const dashes =
      argc > 1 && std::string_view(argv[1]) != "report" ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& failure) {
    throw std::runtime_error(fmt::format("{} (see warpdog --help)", failure.what()));
  }
  if (report_command) {
    if (!(std::cout << report_text(report_options) << std::flush))
      throw std::runtime_error("cannot write to the standard output");
    return 0;
  }
  if (!run_command && !explore_command)
    throw std::runtime_error("say what to do, such as run or report (see warpdog --help)");
  std::vector<std::string>& command = run_command ? run_options.command : explore_options.run.command;
  if (dashes != end) command.insert(command.end(), dashes + (command.empty() ? 1 : 0), end);
  if (command.empty())
    throw std::runtime_error(fmt::format("no command to run: warpdog {} [OPTIONS] -- COMMAND...", argv[1]));
  return run_command ? run(run_options) : explore(explore_options);
}

}  // namespace
}  // namespace warpdog

int main(int argc, char** argv) {
  try {
    spdlog::set_default_logger(spdlog::stderr_logger_st("warpdog"));
    spdlog::set_pattern("warpdog: %v");
    return warpdog::dispatch(argc, argv);
  } catch (const std::exception& failure) {
    spdlog::error("{}", warpdog::printable(failure.what()));
    const auto* with_code = dynamic_cast<const warpdog::Failure*>(&failure);
    return with_code != nullptr ? with_code->code : warpdog::exit_failed;
  }
}
