#include "tools/cli/options.hpp"

#include <fmt/format.h>

#include <warpdog/detail/parse.hpp>
#include <warpdog/layout/schedule.hpp>

#include "tools/cli/gpus.hpp"
#include "tools/formats/formats.hpp"

namespace warpdog {
namespace {

using Text = const std::string&;

Duration time_in(Text text) {
  const auto time = detail::parse_duration(text);
  if (!time) throw CLI::ValidationError(fmt::format("\"{}\" is not {}", text, detail::duration_syntax));
  return *time;
}

std::optional<Duration> time_or_off_in(Text text) {
  return text == "off" ? std::nullopt : std::optional(time_in(text));
}

KernelTimeout kernel_timeout_in(Text text) {
  const std::size_t equals = text.rfind('=');

  return {equals == std::string::npos ? "" : text.substr(0, equals), time_or_off_in(text.substr(equals + 1))};
}

// An option that may be repeated, and whose values are taken in as they come.
CLI::Option* option(CLI::App& command, Text name, const char* value, Text help, const std::function<void(Text)>& take) {
  return command.add_option(name)
      ->description(help)
      ->type_name(value)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each(take);
}

std::uint64_t number_in(Text text, std::uint64_t least = 0,
                        std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) {
  if (const auto number = detail::parse_number(text, least, most)) return *number;
  throw CLI::ValidationError(fmt::format("\"{}\" is not a whole number from {} to {}", text, least, most));
}

template <class Enum, std::size_t Size>
Enum choice_in(Text text, const std::array<Named<Enum>, Size>& table) {
  if (const auto value = value_in(table, text)) return *value;
  throw CLI::ValidationError(fmt::format("\"{}\" is not one of {}", text, fmt::join(names_in(table), ", ")));
}

constexpr auto on_stall_names = std::to_array<Named<OnStall>>(
    {{OnStall::abort, "abort"}, {OnStall::recover, "recover"}, {OnStall::report, "report"}});

void add_source_map_option(CLI::App& command, SourceMap& moves) {
  option(command, "--source-map", "FROM=TO", "Source that was compiled in FROM is now in TO; may be repeated",
         [&](Text text) {
           const std::size_t equals = text.find('=');
           if (equals == 0 || equals == std::string::npos)
             throw CLI::ValidationError(fmt::format("\"{}\" is not FROM=TO", text));
           // `warpdog run` looks for relative paths where the program runs, which may be elsewhere.
           moves.emplace_back(text.substr(0, equals), std::filesystem::current_path() / text.substr(equals + 1));
         });
}

void add_policy_options(CLI::App& command, Policy& policy) {
  option(command, "--stall-timeout", "T|off",
         "End a wait that shows no progress for this long, though no deadlock is proven",
         [&](Text text) { policy.stall_timeout = time_or_off_in(text); });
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

void add_nvdisasm_option(CLI::App& command, std::string& program) {
  command.add_option("--nvdisasm", program, "For machine code; by default from PATH or the CUDA Toolkit")
      ->type_name("PROGRAM");
}

void add_gpu_options(CLI::App& command, Policy& policy) {
  option(command, "--on-stall", "abort|recover|report",
         "Trap, cancel the waits of kernels that opt in, or change nothing (abort)",
         [&](Text text) { policy.on_stall = choice_in(text, on_stall_names); });
  option(command, "--stall-warning", "T", "Warn of a wait that shows no progress for this long (30s, with no timeout)",
         [&](Text text) { policy.stall_warning = time_in(text); });
  option(command, "--kernel-warning", "T", "Warn of a kernel that has no timeout and runs this long (60s)",
         [&](Text text) { policy.kernel_warning = time_in(text); });
  command.add_flag_callback(
      "--no-sampling", [&] { policy.samples = false; }, "Never stop the GPU to look inside a kernel");
  command.add_flag("--launch-lines", policy.records_launch_lines,
                   "Note the line of every launch, which makes each slower");
  add_nvdisasm_option(command, policy.nvdisasm);
  add_source_map_option(command, policy.source_map);
}

void add_command_options(CLI::App& command, RunOptions& options) {
  command.add_flag("--fail-warnings", options.warnings_fail, "Exit with 124 after a warning too");
  for (const auto& [format, what] : {std::pair(Format::json, "JSON"),
                                     {Format::html, "a web page"},
                                     {Format::junit, "JUnit XML"},
                                     {Format::sarif, "SARIF 2.1.0"}})
    option(command, fmt::format("--{}", name_in(format_names, format)), "FILE",
           fmt::format("Write all findings here too, as {}, even if there are none", what),
           [&options, chosen = format](Text path) { options.outputs.emplace_back(chosen, path); });
  command.add_option("command", options.command, "The program and its arguments")->type_name("");
  command.positionals_at_end();
}

void add_format_option(CLI::App& command, Format& format) {
  option(command, "--format", "FORMAT", fmt::format("One of {} (text)", fmt::join(names_in(format_names), ", ")),
         [&](Text text) { format = choice_in(text, format_names); });
}

}  // namespace

void add_run_options(CLI::App& command, RunOptions& options) {
  add_policy_options(command, options.policy);
  add_gpu_options(command, options.policy);
  command.add_flag("--dump", options.dump,
                   "Diagnose a kernel that has timed out from a GPU core dump, in place of sampling");
  command
      .add_flag_callback(
          "--no-launch-log", [&] { options.logs_launches = false; },
          "Leave the CUDA driver alone, and watch only warpdog's primitives")
      ->excludes("--dump", "--kernel-timeout", "--kernel-warning", "--launch-lines");
  option(command, "--evidence-dir", "DIRECTORY",
         "For a job of several nodes: where each leaves its evidence, to be merged", [&](Text path) {
           if (path.empty()) throw CLI::ValidationError("it is empty");
           options.policy.evidence_directory = path;
         });
  command.add_option("--hand-over-to", options.hand_over_to)->group("");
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

void add_timeout_options(CLI::App& command, TimeoutOptions& options) {
  for (const auto& [name, into] : {std::pair("--stall-timeout", &options.stall), {"--kernel-timeout", &options.kernel}})
    option(command, name, "T|off", "", [field = into](Text text) {
      const std::optional<Duration> time = time_or_off_in(text);
      *field = time ? std::to_string(*time / std::chrono::milliseconds(1)) : text;
    });
  command.group("");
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

void add_daemon_options(CLI::App& command, DaemonOptions& options) {
  add_policy_options(command, options.policy);
  add_gpu_options(command, options.policy);
  option(command, "--metrics", "[ADDRESS:]PORT", "Serve /metrics for Prometheus, and /health; on 127.0.0.1 by default",
         [&](Text text) { options.metrics = text; });
  command.footer("Example: warpdog daemon --kernel-timeout 10m --metrics 9464");
}

void add_env_options(CLI::App& command, EnvOptions& options) {
  command.add_option("--job", options.job, "The name that its processes share")->type_name("NAME");
  command.add_flag("--dump", options.dump, "Arm GPU core dumps");
  command.footer(
      R"help(Example: eval "$(warpdog env --job train --dump)" && torchrun --nproc-per-node 8 train.py)help");
}

void add_top_options(CLI::App& command, TopOptions& options) {
  command.add_flag("--once", options.once, "Print one table, as when the output is no terminal");
  option(command, "--interval", "T", "Between two tables (1s)", [&](Text text) { options.interval = time_in(text); });
  command.footer("Example: warpdog top --interval 500ms");
}

void add_report_options(CLI::App& command, ReportOptions& options) {
  add_nvdisasm_option(command, options.nvdisasm);
  add_source_map_option(command, options.source_map);
  add_format_option(command, options.format);
  command.add_option("report", options.name, "A report's file, its id, `last`, a dump, or a directory of evidence")
      ->type_name("")
      ->required();
  command.add_option("later", options.later_dumps, "Later dumps of the same process, to tell who moves")->type_name("");
  command.footer("Example: warpdog report --format html last > stall.html");
}

void add_inspect_options(CLI::App& command, ReportOptions& options) {
  command.add_flag("--dump", options.dump, "Diagnose it from a GPU core dump, which ends it");
  add_nvdisasm_option(command, options.nvdisasm);
  add_source_map_option(command, options.source_map);
  add_format_option(command, options.format);
  command.add_option("target", options.name, "A process id, or the name of a job")->type_name("")->required();
  command.footer("Example: warpdog inspect 4711");
}

}  // namespace warpdog
