// warpdog top
#include <fmt/core.h>
#include <sys/ioctl.h>

#include <thread>

#include "daemon/report/wording/phrases.hpp"
#include "tools/cli/ask.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/table.hpp"

namespace warpdog {
namespace {

// The most worrying first.
std::vector<Status> all_statuses(const std::vector<std::string>& watchdogs) {
  std::vector<Status> all;
  for (const std::string& socket : watchdogs)
    if (const auto answer = ask(socket, layout::status_request))
      std::ranges::move(statuses_from_json(*answer), std::back_inserter(all));
  std::ranges::stable_sort(all, std::greater(), [](const Status& status) { return urgency_of(status.state); });
  return all;
}

std::vector<Row> rows_of(const std::vector<Status>& processes) {
  std::vector<Row> rows = {{"PID", "PROGRAM", "JOB", "STATE", "BEATING", "STEPS/S", "FOR", "BLOCKS", "WORK", "WAIT",
                            "DONE", "QUEUED", "KERNEL"}};
  const auto figure = [](bool is_known, auto value) { return is_known ? fmt::format("{}", value) : "-"; };
  for (const Status& process : processes) {
    Row head = {std::to_string(process.process),
                process.name,
                process.job + (process.rank.empty() ? "" : "/" + process.rank),
                std::string(name_of(process.state)),
                figure(process.beating != 0, process.beating),
                figure(process.beating != 0, std::llround(process.steps_per_second))};
    if (process.kernels.empty()) rows.push_back(head);
    for (const KernelStatus& kernel : process.kernels) {
      Row& row = rows.emplace_back(std::exchange(head, Row(head.size())));
      const bool has_states = kernel.waiting != 0;
      row.insert(row.end(),
                 {figure(kernel.running_ms != 0, duration_text(std::chrono::milliseconds(kernel.running_ms))),
                  figure(kernel.grid.x != 0, kernel.grid.size()), figure(has_states, kernel.working),
                  figure(has_states, kernel.waiting), figure(has_states, kernel.exited),
                  figure(has_states, kernel.not_started), kernel.name.empty() ? "unknown" : short_name(kernel.name)});
    }
  }
  return rows;
}

}  // namespace

int top(const TopOptions& options) {
  const std::vector<std::string> at_first = running_watchdogs();
  if (at_first.empty())
    throw std::runtime_error("no watchdog is running: start `warpdog daemon`, or a program with `warpdog run`");
  // Rates are measured from one request to the next.
  all_statuses(at_first);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  for (;; std::this_thread::sleep_for(options.interval)) {
    std::vector<Row> rows = rows_of(all_statuses(running_watchdogs()));
    winsize screen{};
    if (options.once || ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) != 0 || screen.ws_row < 3) {
      write_out(table_text(rows));
      return 0;
    }
    const std::size_t hidden = rows.size() < screen.ws_row ? 0 : rows.size() - (screen.ws_row - 2U);
    rows.resize(rows.size() - hidden);
    write_out("\033[H\033[J" + table_text(rows, screen.ws_col) +
              (hidden == 0 ? "" : fmt::format("and {} more\n", hidden)));
  }
}

}  // namespace warpdog
