#include "daemon/launch_client.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <warpdog/layout/access.hpp>

#include "daemon/diagnosis/diagnose.hpp"
#include "daemon/post_mortem.hpp"
#include "daemon/report/source.hpp"
#include "daemon/sealed.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

// A dump adds a line to what a board has shown, and replaces what a launch log has.
Report completed(Report report, Report dumped, const std::vector<Snapshot>& gpus) {
  const Finding first = report.findings.front();
  if (first.evidence == "board" || dumped.findings.empty()) {
    for (Finding& finding : report.findings) {
      locate_runaway(finding, gpus);
      finding.action = "killed";
    }
    if (dumped.findings.empty()) report.notes.insert(report.notes.end(), dumped.notes.begin(), dumped.notes.end());
    return report;
  }
  for (Finding& finding : dumped.findings)
    std::tie(finding.action, finding.process, finding.diagnosed_ms) =
        std::tie(first.action, first.process, first.diagnosed_ms);
  return dumped;
}

}  // namespace

LaunchClient::LaunchClient(detail::descriptor log, pid_t process, const Policy& policy, const ReportSink& sink)
    : policy_(policy),
      sink_(sink),
      process_(process),
      file_(sealed(std::move(log), sizeof(launches::Log), "launch log")) {
  if (file_.get().magic != launches::log_magic || file_.get().version != launches::log_version)
    throw std::runtime_error(fmt::format("its launch log is not of version {}", launches::log_version));
}

void LaunchClient::poll(Duration elapsed) {
  if (without_dump_) {
    std::error_code missing;
    const std::uintmax_t size = std::filesystem::file_size(dump_file(), missing);
    dump_idle_ = size != std::exchange(dump_size_, size) ? 0s : dump_idle_ + elapsed;
    if (dump_idle_ >= policy_.dump_patience) finish();
  }
  if (is_ending_) return;
  reader_.update(file_.get(), elapsed);
  for (const launches::Timed& launch : reader_.launches()) {
    const KernelTimeout* rule = policy_.timeout_for(launch.kernel.name);
    const Duration limit = rule != nullptr ? rule->time.value_or(Duration::max()) : policy_.overdue_warning;
    if (launch.running >= limit && !is_ending_ && told_.insert(launch.kernel.name).second)
      act_on(launch, rule == nullptr);
  }
}

void LaunchClient::act_on(const launches::Timed& launch, bool only_warn) {
  Finding finding = diagnose(launches::snapshot_of(launch, reader_.host_calls()), launch.running).at(0).finding;
  if (policy_.suppresses(finding))
    return spdlog::info("suppressed {} in {}", name_of(finding.kind), printable(short_name(finding.kernel)));
  is_ending_ = !only_warn && policy_.on_stall != OnStall::report;
  finding.warning = only_warn;
  finding.action = is_ending_ ? "killed" : "none";
  finding.process = process_.id();
  finding.diagnosed_ms = static_cast<Index>(launch.running / 1ms);
  Report report{.ran_on = "gpu", .findings = {finding}};
  overdue_ = launch.kernel;
  if (!is_ending_ || !end_with_lines(report)) conclude(std::move(report));
}

std::filesystem::path LaunchClient::dump_file() const {
  return policy_.dumps.value_or("") / fmt::format("core.{}", process_.id());
}

bool LaunchClient::end_with_lines(Report& report) {
  if (!policy_.dumps || without_dump_) return false;
  layout::write(file_.get().hold, 1);
  const auto path = dump_file().replace_filename(fmt::format("pipe.{}", process_.id()));
  const detail::descriptor pipe(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  if (write(pipe.get(), "1", 1) != 1) {
    layout::write(file_.get().hold, 0);
    report.notes.emplace_back("there is no dump: the driver does not listen for the request");
    return false;
  }
  is_ending_ = true;
  without_dump_ = report;
  return true;
}

void LaunchClient::finish() {
  std::error_code missing;
  if (!policy_.dumps || (!without_dump_ && !std::filesystem::exists(dump_file(), missing))) return;
  std::vector<Snapshot> gpus;
  std::vector<std::string> trouble;
  try {
    gpus = read_dump(dump_file(), policy_.nvdisasm, overdue_);
  } catch (const std::runtime_error& failure) {
    trouble = {std::filesystem::exists(dump_file(), missing)
                   ? fmt::format("the driver's dump is of no use: {}", failure.what())
                   : "there is no dump: the driver has not written one"};
  }
  std::filesystem::remove(dump_file(), missing);
  for (Snapshot& gpu : gpus) gpu.host_calls = reader_.host_calls();
  Report dumped = trouble.empty() ? report_on_dump(gpus) : Report{.ran_on = "gpu", .notes = trouble};
  if (auto report = std::exchange(without_dump_, std::nullopt))
    return conclude(completed(*report, std::move(dumped), gpus));
  // The driver writes one by itself when a kernel faults.
  for (const std::string& note : dumped.notes) spdlog::info("{}", printable(note));
}

void LaunchClient::conclude(Report report) {
  quote_source(process_.directory(), report);
  sink_(std::move(report));
  if (is_ending_) process_.kill();
}

}  // namespace warpdog
