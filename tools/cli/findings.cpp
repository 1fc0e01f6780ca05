#include "tools/cli/findings.hpp"

#include <spdlog/spdlog.h>

#include <iostream>

#include "daemon/report/wording/phrases.hpp"
#include "instrumentation/system/environment.hpp"

namespace warpdog {

namespace {

bool is_interrupted(const ReportedFinding& finding) { return finding.action == Action::interrupted; }

// A warning that still stood when its process was ended is listed once: with its own diagnosis, as interrupted.
void fold_interruptions(std::vector<ReportedFinding>& findings) {
  const auto key_of = [](const ReportedFinding& finding) {
    return std::tuple(finding.process, finding.kind, finding.kernel,
                      finding.waiters.empty() ? finding.site : finding.waiters.front().site);
  };
  std::vector<ReportedFinding> folded;
  for (ReportedFinding& finding : findings) {
    const auto warning = std::ranges::find_if(folded, [&](const ReportedFinding& earlier) {
      return earlier.is_warning() && earlier.action == Action::none && !earlier.has_resumed &&
             key_of(earlier) == key_of(finding);
    });
    if (is_interrupted(finding) && warning != folded.end())
      std::tie(warning->action, warning->diagnosed_ms) = std::tie(finding.action, finding.diagnosed_ms);
    else
      folded.push_back(std::move(finding));
  }
  findings = std::move(folded);
}

// A file that cannot be brought up to date must not go on saying what no longer holds. Its room may also be what lacks.
void replace(const std::filesystem::path& path, const std::string& text) {
  try {
    write_private_file(path, text);
  } catch (const std::runtime_error&) {
    if (is_stream(path) || truncate(path.c_str(), 0) != 0) throw;
    write_private_file(path, text);
  }
}

void write_to(const std::filesystem::path& path, Format format, const Report& report) {
  try {
    replace(path, write_as(format, report));
  } catch (const std::runtime_error& failure) {
    spdlog::error("the report is not saved: {}", printable(failure.what()));
  }
}

// Without what is a failure only if the command fails.
Report certain_part(Report report) {
  if (!has_errors(report)) std::erase_if(report.findings, is_interrupted);
  return report;
}

}  // namespace

Findings::Findings(const RunOptions& options) : options_(options) {
  // Files are kept up to date from the start, so a bad path shows now, and a run that is killed leaves them whole.
  for (const auto& [format, path] : options_.outputs)
    if (!is_stream(path)) write_private_file(path, write_as(format, {}));
}

ReportSink Findings::sink() {
  return {[this](Report& report, const Report* before) { publish(report, before); },
          [this](const Job& job, Report report) {
            archive_.suspect(job, report);
            const bool is_news = !suspected_.findings.empty() || !report.findings.empty();
            suspected_ = std::move(report);
            if (is_news) write(false);
          },
          [this](const Withdrawal& withdrawal, Report* /*last*/) {
            apply(withdrawal, earlier_);
            if (apply(withdrawal, last_)) archive_.save(last_);
            write(false);
          },
          [this](Report nested) {
            merge(earlier_, std::move(nested));
            write(false);
          }};
}

void Findings::publish(Report& report, const Report* before) {
  // What is warned of stays suspected, should the run be killed the next moment.
  if (has_errors(report) || std::ranges::any_of(report.findings, is_interrupted)) suspected_ = {};
  // Only the plug-in can tell whether a stall that was cut short has failed a test.
  if (!options_.hand_over_to.empty()) {
    announce(report, before);
    return write(false);
  }
  const Report told_before = before != nullptr ? certain_part(*before) : Report{};
  Report told = certain_part(report), cut_short = report;
  if (before != nullptr)
    std::erase_if(cut_short_.findings,
                  [&](const ReportedFinding& finding) { return std::ranges::count(before->findings, finding) != 0; });
  if (told.findings.size() != report.findings.size()) {
    std::erase_if(cut_short.findings, std::not_fn(is_interrupted));
    cut_short.id.clear();
    merge(cut_short_, std::move(cut_short));
  }
  if (told.findings.size() > told_before.findings.size() || report.findings.empty()) {
    announce(told, told_before.findings.empty() ? nullptr : &told_before);
    std::tie(report.id, report.created) = std::tie(told.id, told.created);
  }
  cut_short_draft_ = cut_short_.findings.empty() ? nullptr : archive_.draft(cut_short_);
  write(false);
}

void Findings::announce(Report& report, const Report* before) {
  if (options_.hand_over_to.empty()) {
    archive_.publish(report, before);
  } else {
    const bool is_a_failure =
        has_errors(report) || report.findings.empty() || std::ranges::any_of(report.findings, is_interrupted);
    is_a_failure ? archive_.keep(report) : archive_.publish(report, before);
    write_to(options_.hand_over_to / fmt::format("{:06}.json", ++handed_over_), Format::json, report);
  }
  if (environment("GITHUB_ACTIONS") == "true") {
    Report news = report;
    if (before != nullptr)
      std::erase_if(news.findings, [&](const ReportedFinding& finding) {
        return std::ranges::count(before->findings, finding.site, &ReportedFinding::site) != 0;
      });
    std::cerr << to_github(news) << std::flush;
  }
  if (before == nullptr) merge(earlier_, std::move(last_));
  last_ = report;
}

Report Findings::all() const {
  Report all = earlier_;
  merge(all, last_);
  if (!cut_short_.findings.empty()) merge(all, cut_short_);
  merge(all, suspected_);
  fold_interruptions(all.findings);
  return all;
}

void Findings::write(bool to_streams) const {
  for (const auto& [format, path] : options_.outputs)
    if (is_stream(path) == to_streams) write_to(path, format, all());
}

void Findings::finish(bool has_passed) {
  Report cut_short = std::exchange(cut_short_, {});
  suspected_ = {};
  if (!cut_short.findings.empty() && (!has_passed || has_errors(all()))) announce(cut_short, nullptr);
  cut_short_draft_.reset();
  write(false);
  write(true);
  if (!last_.id.empty()) archive_.store().prune();
}

bool Findings::fails_the_run() const {
  const Report found = all();
  return options_.warnings_fail ? !found.findings.empty() : has_errors(found);
}

}  // namespace warpdog
