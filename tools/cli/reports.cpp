// warpdog report, inspect and list
#include <spdlog/spdlog.h>

#include <iostream>
#include <list>

#include <warpdog/detail/parse.hpp>

#include "daemon/report/evidence_directory.hpp"
#include "daemon/report/json.hpp"
#include "daemon/report/source.hpp"
#include "daemon/report/store.hpp"
#include "daemon/watch/process.hpp"
#include "tools/cli/ask.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/cuda_gdb.hpp"
#include "tools/cli/input.hpp"
#include "tools/cli/post_mortem.hpp"
#include "tools/cli/table.hpp"
#include "tools/formats/formats.hpp"
#include "tools/formats/text.hpp"

namespace warpdog {
namespace {

std::string render(const Report& report, Format format) {
  return format == Format::text ? to_text(report, colour_for(STDOUT_FILENO)) : write_as(format, report);
}

Report saved_report(const std::string& json, const SourceMap& moves) {
  Report report = from_json(json);
  if (!moves.empty()) quote_source(".", moves, report);
  return report;
}

Report merged_report(const ReportOptions& options) {
  if (!options.later_dumps.empty())
    throw std::runtime_error(options.name + " is a directory, and only dumps are compared");
  Report report = merge_evidence(options.name);
  if (!options.source_map.empty()) quote_source(".", options.source_map, report);
  return report;
}

std::string render_file(const std::filesystem::path& path, const ReportOptions& options) {
  const Input input(path);
  if (input.is_dump()) {
    std::list<Input> later(options.later_dumps.begin(), options.later_dumps.end());
    std::vector<DumpFile> dumps = {{input.path(), path}};
    for (const Input& each : later) {
      if (!each.is_dump()) throw std::runtime_error(each.name() + " is not a GPU core dump");
      dumps.push_back({each.path(), each.name()});
    }
    Report report = report_on_dumps(dumps, options.nvdisasm);
    quote_source(".", options.source_map, report);
    return render(report, options.format);
  }
  if (!options.later_dumps.empty())
    throw std::runtime_error(fmt::format("{} is not a GPU core dump, and only those are compared", path.string()));
  const std::string text = input.text();
  try {
    const Report report = saved_report(text, options.source_map);
    return options.format == Format::json && options.source_map.empty() ? tidy_json(text)
                                                                        : render(report, options.format);
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(fmt::format("{} is not a warpdog report: {}", path.string(), failure.what()));
  }
}

}  // namespace

void write_out(const std::string& text) {
  if (!(std::cout << text << std::flush)) throw std::runtime_error("cannot write to the standard output");
}

int print_report(const ReportOptions& options) {
  std::error_code missing;
  if (std::filesystem::is_directory(options.name, missing)) {
    write_out(render(merged_report(options), options.format));
    return 0;
  }
  const auto path = std::filesystem::exists(options.name, missing) ? options.name : Store().find(options.name);
  if (!path)
    throw std::runtime_error(
        fmt::format("{} is neither a file nor a report in {}", options.name, Store().directory().string()));
  write_out(render_file(*path, options));
  return 0;
}

int inspect(const ReportOptions& options) {
  const std::vector<std::string> watchdogs = running_watchdogs();
  for (const std::string& socket : watchdogs) {
    const auto answer = ask(socket, options.dump ? layout::dump_request : layout::report_request, options.name);
    if (!answer) throw std::runtime_error(fmt::format("the watchdog at {} does not answer", socket));
    if (answer->front() == not_here) continue;
    if (answer->front() == refused)
      throw std::runtime_error(fmt::format("cannot dump {}: {}", options.name, answer->substr(1)));
    write_out(render(saved_report(*answer, options.source_map), options.format));
    return 0;
  }
  if (const auto process = detail::parse_number<pid_t>(options.name, 1, INT_MAX);
      process && !options.dump && !driver_of(*process).file.empty()) {
    write_out(render(inspect_by_cuda_gdb(*process, options.nvdisasm, options.source_map), options.format));
    return 0;
  }
  throw std::runtime_error(fmt::format("{} is not watched: {}", options.name,
                                       watchdogs.empty()
                                           ? "`warpdog daemon` is not running"
                                           : "no process or job of that name has launched a kernel under a watchdog"));
}

int list_reports(bool every_one) {
  const Store store;
  std::vector<Row> rows = {{"ID", "LAST SEEN", "TIMES", "PROGRAM", "FINDING", "WHERE", "KERNEL"}};
  std::map<std::string, std::pair<std::size_t, std::size_t>> groups;  // the row, and how many it stands for
  for (const Store::Entry& entry : store.list()) try {
      const Report report = from_json(read_text_file(entry.path));
      auto& [row, times] =
          groups.try_emplace(every_one ? entry.path.string() : fingerprint(report.findings), rows.size(), 0)
              .first->second;
      if (row == rows.size()) {
        Row& fresh = rows.emplace_back(
            Row{entry.path.stem(), report.created, "", report.processes.empty() ? "-" : report.processes.front().name});
        if (const std::vector<ReportedFinding>& all = report.findings; !all.empty())
          fresh.insert(fresh.end(), {std::string(name_of(all.front().kind)), site_text(all.front().site),
                                     kernel_text(all.front().kernel)});
        else
          fresh.insert(fresh.end(), {is_plain_failure(report) ? "failure under a schedule" : "none", "-", "-"});
      }
      rows[row][2] = std::to_string(++times);
    } catch (const std::runtime_error& failure) {
      spdlog::warn("{} is left out: {}", printable(entry.path.string()), printable(failure.what()));
    }
  write_out(rows.size() > 1 ? table_text(rows)
                            : fmt::format("no reports in {}\n", printable(store.directory().string())));
  return 0;
}

}  // namespace warpdog
