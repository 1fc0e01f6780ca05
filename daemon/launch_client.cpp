#include "daemon/launch_client.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <warpdog/layout/access.hpp>

#include "daemon/diagnosis/diagnose.hpp"
#include "daemon/diagnosis/runaway.hpp"
#include "daemon/post_mortem.hpp"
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
    std::tie(finding.action, finding.diagnosed_ms) = std::tie(first.action, first.diagnosed_ms);
  return dumped;
}

}  // namespace

LaunchClient::LaunchClient(detail::descriptor log, Process process, const Policy& policy)
    : Member(std::move(process), policy),
      file_(sealed(std::move(log), sizeof(launches::Log), "launch log")),
      dumps_(layout::read_text(file_.get().dumps)) {
  if (file_.get().magic != launches::log_magic || file_.get().version != launches::log_version)
    throw std::runtime_error(fmt::format("its launch log is not of version {}", launches::log_version));
}

void LaunchClient::poll(Duration elapsed, bool job_is_stopped) {
  if (reading_.valid()) {
    if (reading_.wait_for(0s) == std::future_status::ready) conclude(reading_.get());
    return;
  }
  if (without_dump_) {
    std::error_code missing;
    const std::uintmax_t size = std::filesystem::file_size(file_of("core"), missing);
    dump_idle_ = size != std::exchange(dump_size_, size) ? 0s : dump_idle_ + elapsed;
    if (dump_idle_ >= policy_.dump_patience) start_reading();
  }
  if (is_ending_) return;
  reader_.update(file_.get(), job_is_stopped ? 0s : elapsed);
  // All that is known is that it runs, which says much less than a wait does.
  constexpr Duration suspiciously_long = 5 * suspicious;
  const launches::Timed* oldest = nullptr;
  for (const launches::Timed& launch : reader_.launches()) {
    const KernelTimeout* rule = policy_.timeout_for(launch.kernel.name);
    const Duration limit = rule != nullptr ? rule->time.value_or(Duration::max()) : policy_.overdue_warning;
    if (launch.running >= limit && told_.insert(launch.kernel.name).second) return judge(launch, rule == nullptr);
    if (oldest == nullptr && launch.running >= suspiciously_long && limit != Duration::max() &&
        launch.serial != left_stalled_)
      oldest = &launch;
  }
  if (oldest == nullptr) return suspect();
  if ((since_suspecting_ += elapsed) < 100ms) return;
  since_suspecting_ = {};
  suspect(report_on(*oldest));
}

void LaunchClient::note_progress(bool in_this_process) {
  if (in_this_process) reader_.restart_clocks();
}

void LaunchClient::describe(Status& status) {
  for (const launches::Timed& launch : reader_.launches()) {
    status.kernels.push_back({launch.kernel.name, launch.kernel.grid, static_cast<Index>(launch.running / 1ms)});
    status.state =
        std::max(status.state, is_ending_ || launch.serial == left_stalled_ ? State::stalled : State::running);
  }
}

Report LaunchClient::report_on(const launches::Timed& launch) const {
  Finding finding = diagnose(launches::snapshot_of(launch, reader_.host_calls()), launch.running).at(0).finding;
  finding.diagnosed_ms = static_cast<Index>(launch.running / 1ms);
  return {.ran_on = "gpu", .findings = {finding}};
}

void LaunchClient::judge(const launches::Timed& launch, bool only_warn) {
  Report report = report_on(launch);
  Finding& finding = report.findings.front();
  if (policy_.suppresses(finding))
    return spdlog::info("suppressed {} in {}", name_of(finding.kind), printable(short_name(finding.kernel)));
  if (!only_warn && policy_.on_stall != OnStall::report) return end(launch);
  if (!only_warn) left_stalled_ = launch.serial;
  finding.warning = only_warn;
  finding.action = "none";
  tell(std::move(report));
}

void LaunchClient::dump_now() {
  if (!is_ending_) end(reader_.launches().at(0));
}

void LaunchClient::end(const launches::Timed& launch) {
  Report report = report_on(launch);
  report.findings.front().action = "killed";
  is_ending_ = true;
  overdue_ = launch.kernel;
  if (!end_with_lines(report)) tell(std::move(report));
}

std::filesystem::path LaunchClient::file_of(const char* kind) const {
  return dumps_ / fmt::format("{}.{}", kind, process().id());
}

bool LaunchClient::end_with_lines(Report& report) {
  if (!has_dumps_armed() || without_dump_) return false;
  layout::write(file_.get().hold, 1);
  std::error_code missing;
  const detail::descriptor pipe(std::filesystem::is_fifo(file_of("pipe"), missing)
                                    ? open(file_of("pipe").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                                    : -1);
  if (write(pipe.get(), "1", 1) != 1) {
    layout::write(file_.get().hold, 0);
    report.notes.emplace_back("there is no dump: the driver does not listen for the request");
    return false;
  }
  is_ending_ = true;
  without_dump_ = report;
  suspect(report);
  return true;
}

void LaunchClient::act() {
  if (is_ending_) process().kill();
}

void LaunchClient::finish() {
  std::error_code missing;
  if (has_dumps_armed()) std::filesystem::remove(file_of("pipe"), missing);
  if (reading_.valid()) return;
  if (without_dump_ || (has_dumps_armed() && std::filesystem::exists(file_of("core"), missing))) return start_reading();
  if (!reader_.is_outdated(file_.get())) tell_of_interruption();
}

void LaunchClient::start_reading() {
  reading_ = std::async(std::launch::async, [path = file_of("core"), nvdisasm = policy_.nvdisasm, launch = overdue_,
                                             calls = reader_.host_calls()] {
    Dump dump;
    std::error_code missing;
    try {
      dump.gpus = read_dump(path, nvdisasm, launch);
      for (Snapshot& gpu : dump.gpus) gpu.host_calls = calls;
      dump.report = report_on_dump(dump.gpus);
    } catch (const std::exception& failure) {
      dump.report.notes = {std::filesystem::exists(path, missing)
                               ? fmt::format("the driver's dump is of no use: {}", failure.what())
                               : "there is no dump: the driver has not written one"};
    }
    std::filesystem::remove(path, missing);
    return dump;
  });
}

void LaunchClient::conclude(Dump dump) {
  if (auto report = std::exchange(without_dump_, std::nullopt))
    return tell(completed(*report, std::move(dump.report), dump.gpus));
  // The driver writes one by itself when a kernel faults.
  for (const std::string& note : dump.report.notes) spdlog::info("{}", printable(note));
}

}  // namespace warpdog
