#include "tools/findings.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <iostream>

#include "daemon/report/files.hpp"
#include "daemon/report/json.hpp"
#include "daemon/report/store.hpp"
#include "tools/text.hpp"

namespace warpdog {
namespace {

template <class Write>
void attempt(Write write) {
  try {
    write();
  } catch (const std::runtime_error& failure) {
    spdlog::error("the report is not saved: {}", printable(failure.what()));
  }
}

}  // namespace

Findings::Findings(const RunOptions& options)
    : options_(options), is_stream_(options.json && is_stream(*options.json)) {
  // A file is kept up to date from the start, so a bad path shows now, and a run that is killed leaves it whole.
  if (options_.json && !is_stream_) write_private_file(*options_.json, to_json(all_));
}

void Findings::add(Report report) {
  report.created = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  attempt([&] { save(store_directory(), report); });
  std::cerr << to_text(report) << std::flush;
  merge(all_, std::move(report));
  if (options_.json && !is_stream_) attempt([&] { write_private_file(*options_.json, to_json(all_)); });
}

void Findings::finish() const {
  if (options_.json && is_stream_) attempt([&] { write_private_file(*options_.json, to_json(all_)); });
}

bool Findings::fails_the_run() const {
  return std::ranges::any_of(all_.findings,
                             [&](const Finding& finding) { return options_.warnings_fail || !finding.warning; });
}

}  // namespace warpdog
