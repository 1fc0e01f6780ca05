// The command line.
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include <warpdog/detail/duration.hpp>

#include "daemon/post_mortem.hpp"
#include "daemon/report/files.hpp"
#include "daemon/report/json.hpp"
#include "daemon/report/source.hpp"
#include "daemon/report/store.hpp"
#include "instrumentation/dump/core.hpp"
#include "instrumentation/phrases.hpp"
#include "tools/exit_codes.hpp"
#include "tools/run.hpp"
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

void add_run_options(CLI::App& command, RunOptions& options) {
  Policy& policy = options.policy;
  const auto option = [&](const char* name, const char* value, const char* help,
                          const std::function<void(Text)>& take) {
    return command.add_option(name)
        ->description(help)
        ->type_name(value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each(take);
  };
  option("--stall-timeout", "T", "How long a wait with no progress may last, where no deadlock is proven (30s)",
         [&](Text text) { policy.stall_timeout = time_in(text); });
  option("--kernel-timeout", "[PATTERN=]T|off",
         "End any kernel, or one whose name fits, that runs this long; may be repeated",
         [&](Text text) { policy.kernel_timeouts.push_back(kernel_timeout_in(text)); });
  option("--kernel-warning", "T", "Warn of a kernel that has no timeout and runs this long (60s)",
         [&](Text text) { policy.overdue_warning = time_in(text); });
  command.add_flag("--dump", options.dump, "Diagnose a kernel that has timed out from a GPU core dump");
  command
      .add_flag_callback(
          "--no-launch-log", [&] { options.logs_launches = false; },
          "Leave the CUDA driver alone, and watch only warpdog's primitives")
      ->excludes("--dump", "--kernel-timeout", "--kernel-warning");
  option("--nvdisasm", "PROGRAM", "For dumps; by default from PATH or the CUDA Toolkit",
         [&](Text path) { policy.nvdisasm = path; });
  option("--on-stall", "", "Trap, cancel the waits of kernels that opt in, or change nothing (abort)", [&](Text text) {
    policy.on_stall = text == "abort" ? OnStall::abort : text == "recover" ? OnStall::recover : OnStall::report;
  })->check(CLI::IsMember({"abort", "recover", "report"}));
  command.add_flag("--fail-starved", policy.starving_is_a_stall, "Treat a starved waiter as a stall, not a warning");
  option("--suppress", "KIND[@FILE[:LINE]]", "Leave such findings alone; may be repeated",
         [&](Text text) { policy.suppressions.push_back(parse_suppression(text)); });
  option("--suppressions", "FILE", "The same, one on each line of a file",
         [&](Text path) { std::ranges::copy(read_suppressions(path), std::back_inserter(policy.suppressions)); });
  option("--json", "FILE", "Write the report here too, even if nothing is found",
         [&](Text path) { options.json = path; });
  command.add_option("command", options.command, "The program and its arguments")->type_name("");
  command.positionals_at_end();
  command.footer(
      "Exits with 124 after a stall, 125 if warpdog fails, 126 or 127 if the command cannot start, and otherwise as "
      "the\n"
      "command did.\n\nExample: warpdog run --stall-timeout 5s --json stall.json -- ./solver input.dat");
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
      argc > 1 && std::string_view(argv[1]) == "run" ? std::find(argv, end, std::string_view("--")) : end;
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
  if (!run_command) throw std::runtime_error("say what to do: run or report (see warpdog --help)");
  if (dashes != end)
    run_options.command.insert(run_options.command.end(), dashes + (run_options.command.empty() ? 1 : 0), end);
  if (run_options.command.empty()) throw std::runtime_error("no command to run: warpdog run [OPTIONS] -- COMMAND...");
  return run(run_options);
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
