// warpdog daemon
#include <spdlog/sinks/dup_filter_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "daemon/report/wording/phrases.hpp"
#include "daemon/watch/metrics.hpp"
#include "daemon/watch/watchdog.hpp"
#include "tools/cli/archive.hpp"
#include "tools/cli/commands.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

void log_as_a_daemon() {
  // A program that is refused keeps coming back.
  const auto sink = std::make_shared<spdlog::sinks::dup_filter_sink_st>(10s);
  sink->add_sink(std::make_shared<spdlog::sinks::stderr_sink_st>());
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("daemon", sink));
  spdlog::set_pattern("%Y-%m-%dT%TZ %l: %v", spdlog::pattern_time_type::utc);
}

// Each board takes three descriptors.
void allow_all_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class Daemon {
 public:
  Daemon(const DaemonOptions& options, const std::string& socket)
      : watchdog_(io_, socket, options.policy,
                  {[this](Report& report, const Report* before) { publish(report, before); },
                   [this](const Job& job, Report report) { archive_.suspect(job, std::move(report)); },
                   [this](const Withdrawal& /*withdrawal*/, Report* last) {
                     if (last != nullptr) archive_.save(*last);
                   }},
                  Watchdog::Serves::anybody) {
    if (options.metrics) metrics_.emplace(io_, *options.metrics, [this] { return watchdog_.statuses(); });
    log_as_a_daemon();
    if (metrics_) spdlog::info("metrics at {0}/metrics, health at {0}/health", metrics_->url());
    spdlog::info("watching at {}; reports go to {}", printable(socket),
                 printable(archive_.store().directory().string()));
  }

  void run() {
    signals_.async_wait([this](boost::system::error_code /*cancelled*/, int /*signal*/) { io_.stop(); });
    prune_after(0s);
    io_.run();
    watchdog_.flush_reports();
    spdlog::info("stopped");
  }

 private:
  void publish(Report& report, const Report* before) {
    archive_.publish(report, before);
    const ReportedFinding& first = report.findings.front();
    spdlog::log(first.is_warning() ? spdlog::level::warn : spdlog::level::err, "{} in process {}{}",
                name_of(first.kind), first.process, report.id.empty() ? "" : ": report " + report.id);
    if (metrics_) metrics_->count(report, before);
    if (pruning_.expiry() > std::chrono::steady_clock::now() + 1s) prune_after(1s);
  }

  void prune_after(Duration time) {
    pruning_.expires_after(time);
    pruning_.async_wait([this](boost::system::error_code cancelled) {
      if (cancelled) return;
      archive_.store().prune();
      prune_after(1h);
    });
  }

  boost::asio::io_context io_;
  boost::asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  boost::asio::steady_timer pruning_{io_};
  Archive archive_;
  std::optional<Metrics> metrics_;
  Watchdog watchdog_;
};

}  // namespace

int serve(const DaemonOptions& options) {
  const std::string socket = layout::chosen_socket();
  if (socket.empty())
    throw std::runtime_error(fmt::format("{} is empty, so no program would find the daemon", layout::socket_variable));
  std::signal(SIGPIPE, SIG_IGN);
  allow_all_descriptors();
  Daemon(options, socket).run();
  return 0;
}

}  // namespace warpdog
