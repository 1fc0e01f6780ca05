#include "tools/archive.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <iostream>

#include "tools/formats/text.hpp"

namespace warpdog {
namespace {

std::string time_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace

void Archive::publish(Report& report, const Report* before) {
  if (before == nullptr) report.created = time_now();
  try {
    store_.save(report);
  } catch (const std::runtime_error& failure) {
    spdlog::error("the report is not saved: {}", printable(failure.what()));
  }
  if (before != nullptr && report.processes.size() > 2 &&
      report.processes.front().differs == before->processes.front().differs &&
      fingerprint(before->findings) == fingerprint(report.findings))
    spdlog::info("more processes have stalled in the same way{}",
                 report.id.empty() ? "" : " (warpdog report " + report.id + ")");
  else
    std::cerr << to_text(report, colour_for(STDERR_FILENO)) << std::flush;
}

void Archive::suspect(const Job& job, Report report) {
  if (report.findings.empty()) {
    drafts_.erase(&job);
    return;
  }
  report.created = time_now();
  try {
    drafts_[&job] = store_.draft(std::move(report));
  } catch (const std::runtime_error& failure) {
    // Nothing has gone wrong with the job so far, and a report that cannot be saved is going to say why.
    spdlog::debug("{}", failure.what());
  }
}

}  // namespace warpdog
