#include "tools/cli/archive.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <iostream>

#include "tools/formats/text.hpp"

namespace warpdog {
namespace {

std::string time_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace

void Archive::save(Report& report) const {
  try {
    store_.save(report);
  } catch (const std::runtime_error& failure) {
    spdlog::error("the report is not saved: {}", printable(failure.what()));
  }
}

void Archive::keep(Report& report) const {
  if (report.created.empty()) report.created = time_now();
  save(report);
}

void Archive::publish(Report& report, const Report* before) const {
  keep(report);
  if (before != nullptr && report.processes.size() > 2 &&

      fingerprint(before->findings) == fingerprint(report.findings))
    spdlog::info("more processes have stalled in the same way{}",
                 report.id.empty() ? "" : " (warpdog report " + report.id + ")");
  else
    std::cerr << to_text(report, colour_for(STDERR_FILENO)) << std::flush;
}

std::unique_ptr<Draft> Archive::draft(Report report) const {
  report.created = time_now();
  try {
    return store_.draft(std::move(report));
  } catch (const std::runtime_error&) {
    // Nothing has gone wrong with the job so far, and a report that cannot be saved is going to say why.
    return nullptr;
  }
}

void Archive::suspect(const Job& job, Report report) {
  if (report.findings.empty())
    drafts_.erase(&job);
  else if (auto fresh = draft(std::move(report)))
    drafts_[&job] = std::move(fresh);
}

}  // namespace warpdog
