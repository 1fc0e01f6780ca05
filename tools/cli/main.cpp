#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "daemon/report/wording/phrases.hpp"
#include "tools/cli/exit_codes.hpp"
#include "tools/cli/options.hpp"

namespace warpdog {
namespace {

int dispatch(int argc, char** argv) {
  CLI::App app("Ends a hung CUDA kernel, and says which block never arrived, why, and on which line.", "warpdog");
  app.set_version_flag("--version", "warpdog " WARPDOG_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example: warpdog run -- ./solver input.dat\nEach command has its own --help.");

  // What follows `--` is the command's, word for word.
  char** const end = argv + argc;
  const bool takes_a_command =
      argc > 1 && (argv[1] == std::string_view("run") || argv[1] == std::string_view("explore"));
  char** const dashes = takes_a_command ? std::find(argv, end, std::string_view("--")) : end;
  const auto complete = [&](std::vector<std::string>& command) {
    if (dashes != end) command.insert(command.end(), dashes + (command.empty() ? 1 : 0), end);
    if (command.empty())
      throw std::runtime_error(fmt::format("no command to run: warpdog {} [OPTIONS] -- COMMAND...", argv[1]));
  };

  std::map<const CLI::App*, std::function<int()>> actions;
  const auto add = [&](const char* name, const char* help, std::function<int()> action) -> CLI::App& {
    CLI::App* command = app.add_subcommand(name, help);
    actions[command] = std::move(action);
    return *command;
  };
  RunOptions running;
  add_run_options(add("run", "Run a command, and its child processes, under a watchdog",
                      [&] { return complete(running.command), run(running); }),
                  running);
  TimeoutOptions timing;
  add_timeout_options(
      add("timeouts", "For the pytest plug-in: set those of the run", [&] { return set_timeouts(timing); }), timing);
  ExploreOptions exploring;
  add_explore_options(add("explore", "Search for a schedule under which a program hangs on the CPU executor",
                          [&] { return complete(exploring.run.command), explore(exploring); }),
                      exploring);
  ReportOptions reporting;
  add_report_options(
      add("report", "Print a saved report, or diagnose a GPU core dump", [&] { return print_report(reporting); }),
      reporting);
  bool every_one = false;
  add("list", "List the saved reports, with repeats as one", [&] { return list_reports(every_one); })
      .footer("Example: warpdog list --all")
      ->add_flag("--all", every_one, "List every repeat");
  DaemonOptions serving;
  add_daemon_options(
      add("daemon", "Watch all programs of this user, until it is stopped", [&] { return serve(serving); }), serving);
  EnvOptions environment;
  add_env_options(add("env", "Print the variables with which the daemon watches a job that nobody has rebuilt",
                      [&] { return print_environment(environment); }),
                  environment);
  add_inspect_options(add("inspect", "Report on a process or job that is running", [&] { return inspect(reporting); }),
                      reporting);
  TopOptions showing;
  add_top_options(add("top", "Show what the watched processes are doing", [&] { return top(showing); }), showing);
  bool is_the_patient = false;
  add("doctor", "Say what works on this machine, and how to get the rest", [&] { return doctor(is_the_patient); })
      .footer("Example: warpdog doctor")
      ->add_flag("--long-kernel", is_the_patient)
      ->group("");

  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& failure) {
    throw std::runtime_error(fmt::format("{} (see warpdog --help)", failure.what()));
  }
  if (app.get_subcommands().empty())
    throw std::runtime_error("say what to do, such as run or report (see warpdog --help)");
  return actions.at(app.get_subcommands().front())();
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
