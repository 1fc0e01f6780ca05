#include "tools/findings.hpp"

#include <spdlog/spdlog.h>

#include <iostream>

#include "instrumentation/environment.hpp"
#include "tools/formats/formats.hpp"

namespace warpdog {

Findings::Findings(const RunOptions& options) : options_(options) {
  // Files are kept up to date from the start, so a bad path shows now, and a run that is killed leaves them whole.
  for (const auto& [format, path] : options_.outputs)
    if (!is_stream(path)) write_private_file(path, format_named(format).write({}));
}

Audience Findings::audience() {
  return {[this](Report& report, const Report* before) { publish(report, before); },
          [this](const Job& job, Report report) {
            archive_.suspect(job, report);
            const bool is_news = !suspected_.findings.empty() || !report.findings.empty();
            suspected_ = std::move(report);
            if (is_news) write(false);
          }};
}

void Findings::publish(Report& report, const Report* before) {
  archive_.publish(report, before);
  if (environment("GITHUB_ACTIONS") == "true") {
    Report news = report;
    if (before != nullptr)
      std::erase_if(news.findings, [&](const Finding& finding) {
        return std::ranges::count(before->findings, finding.site, &Finding::site) != 0;
      });
    std::cerr << to_github(news) << std::flush;
  }
  if (before == nullptr) merge(earlier_, std::move(last_));
  last_ = report;
  suspected_ = {};
  write(false);
}

Report Findings::all() const {
  Report all = earlier_;
  merge(all, last_);
  merge(all, suspected_);
  return all;
}

void Findings::write(bool to_streams) const {
  for (const auto& [format, path] : options_.outputs) try {
      if (is_stream(path) == to_streams) write_private_file(path, format_named(format).write(all()));
    } catch (const std::runtime_error& failure) {
      spdlog::error("the report is not saved: {}", printable(failure.what()));
    }
}

void Findings::finish() const {
  write(true);
  if (!last_.id.empty()) archive_.store().prune();
}

bool Findings::fails_the_run() const {
  const Report found = all();
  return options_.warnings_fail ? !found.findings.empty() : has_errors(found);
}

}  // namespace warpdog
