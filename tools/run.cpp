#include "tools/run.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <iostream>
#include <random>

#include "daemon/report/files.hpp"
#include "daemon/report/json.hpp"
#include "daemon/report/store.hpp"
#include "daemon/watchdog.hpp"
#include "instrumentation/phrases.hpp"
#include "tools/child.hpp"
#include "tools/driver_hook.hpp"
#include "tools/exit_codes.hpp"
#include "tools/text.hpp"

namespace warpdog {
namespace {

// Everything that one run has found. A report that cannot be saved still reaches stderr.
class Findings {
 public:
  explicit Findings(std::optional<std::filesystem::path> json)
      : json_(std::move(json)), is_stream_(json_ && is_stream(*json_)) {
    // A file is kept up to date from the start, so a bad path shows now, and a run that is killed leaves it whole.
    if (json_ && !is_stream_) write_private_file(*json_, to_json(all_));
  }

  void add(Report report) {
    report.created = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    attempt([&] { save(store_directory(), report); });
    std::cerr << to_text(report) << std::flush;
    if (all_.findings.empty()) {
      all_ = std::move(report);
    } else {
      all_.findings.insert(all_.findings.end(), report.findings.begin(), report.findings.end());
      all_.notes.insert(all_.notes.end(), report.notes.begin(), report.notes.end());
      all_.source.merge(report.source);
    }
    if (json_ && !is_stream_) attempt([&] { write_private_file(*json_, to_json(all_)); });
  }

  void finish() const {
    if (json_ && is_stream_) attempt([&] { write_private_file(*json_, to_json(all_)); });
  }

  [[nodiscard]] bool has_error() const { return !std::ranges::all_of(all_.findings, &Finding::warning); }

 private:
  template <class Write>
  static void attempt(Write write) {
    try {
      write();
    } catch (const std::runtime_error& failure) {
      spdlog::error("the report is not saved: {}", printable(failure.what()));
    }
  }

  std::optional<std::filesystem::path> json_;
  bool is_stream_;
  Report all_;
};

// Returns the command's wait status.
int watch(const RunOptions& options, Findings& findings) {
  const std::string socket = fmt::format("@warpdog-{}-{:08x}", getpid(), std::random_device()());
  setenv(layout::socket_variable, socket.c_str(), 1);
  Policy policy = options.policy;
  std::optional<DriverHook> hook;
  if (options.logs_launches) hook.emplace(options.dump);
  if (options.dump && hook && !hook->directory().empty()) policy.dumps = hook->directory();

  boost::asio::io_context io;
  Watchdog watchdog(io, socket, policy, [&](Report report) { findings.add(std::move(report)); });
  Child child(io, options.command);
  io.run();
  watchdog.finish();
  return child.status();
}

}  // namespace

int run(const RunOptions& options) {
  Findings findings(options.json);
  const int status = watch(options, findings);
  findings.finish();
  return findings.has_error() ? exit_stalled : end_like(status);
}

}  // namespace warpdog
