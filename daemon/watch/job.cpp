#include "daemon/watch/job.hpp"

#include <spdlog/spdlog.h>

#include "daemon/report/peers.hpp"
#include "daemon/report/wording/phrases.hpp"

namespace warpdog {
namespace {

bool any_source(const WatchedProcess& process, bool (EvidenceSource::*holds)() const) {
  return std::ranges::any_of(process.attachments(), [&](const Attachment& each) { return (each.source().*holds)(); });
}

void send_to(const WatchedProcess& process, const std::string& text) {
  for (const Attachment& attachment : process.attachments())
    if (attachment.connection().send) return attachment.connection().send("warpdog: " + printable(text) + "\n");
}

std::string state_text(const Status& status) {
  if (status.kernels.empty()) return status.state == State::idle ? "running no kernel" : "running a kernel";
  return fmt::format("{} {}", status.state == State::running ? "running" : "waiting in",
                     kernel_text(status.kernels.front().name));
}

}  // namespace

Attachment& Job::attach(std::string rank, std::unique_ptr<EvidenceSource> source, Connection connection) {
  const Peer peer{connection.process.id(), connection.process.name(), std::move(rank)};
  // A rank that has been started again takes the place of the old one.
  std::erase_if(processes_, [&](const auto& entry) {
    return entry.second.attachments().empty() && entry.second.peer().rank == peer.rank && !entry.second.is_held();
  });
  return processes_.try_emplace(peer.process, peer, policy_)
      .first->second.attach(std::move(source), std::move(connection));
}

void Job::detach(Attachment& attachment) {
  processes_.at(attachment.connection().process.id()).detach(attachment);
  collect();
}

bool Job::poll(Duration elapsed) {
  constexpr Duration sharing_interval = std::chrono::milliseconds(10);
  const auto any = [&](bool (EvidenceSource::*holds)() const) {
    return std::ranges::any_of(processes_, [&](const auto& entry) { return any_source(entry.second, holds); });
  };
  const bool has_waiters = any(&EvidenceSource::has_waiters);
  if ((since_sharing_ += elapsed) >= sharing_interval && any(&EvidenceSource::is_timed)) share_progress();
  const bool is_held_up = any(&EvidenceSource::holds_device);
  for (auto& [id, process] : processes_) process.poll(elapsed, is_stopped_ || is_held_up);
  batch_.advance(elapsed);
  collect();
  return has_waiters;
}

void Job::share_progress() {
  std::set<pid_t> progressed;
  since_sharing_ = {};
  is_stopped_ = false;
  for (const auto& [id, process] : processes_) {
    for (const Attachment& attachment : process.attachments())
      if (attachment.source().take_progress()) progressed.insert(id);
    is_stopped_ |= !process.attachments().empty() && process.attachments().front().connection().process.is_stopped();
  }
  if (progressed.empty()) return;
  for (const auto& [id, process] : processes_)
    for (const Attachment& attachment : process.attachments())
      attachment.source().note_progress(progressed.contains(id));
}

void Job::collect() {
  for (auto& [id, process] : processes_) {
    if (auto report = process.take_report()) {
      batch_.add(std::move(*report));
      has_new_suspicion_ = true;
    }
    has_new_suspicion_ |= process.take_change_of_suspicion();
  }
  if (!batch_.pending().findings.empty() && batch_.is_due(prospects())) flush_reports();
  if (std::ranges::none_of(processes_, [](const auto& entry) { return entry.second.is_busy(); }))
    for (const Reply& reply : std::exchange(replies_, {})) reply(inspection());
  for (auto& [id, process] : processes_)
    if (!process.is_held())
      for (const std::string& kernel : process.take_resumed()) tell_of_resumption(process, kernel);
  std::erase_if(processes_, [&](const auto& entry) {
    return entry.second.attachments().empty() && entry.second.peer().rank.empty() && !entry.second.is_held();
  });
  if (std::exchange(has_new_suspicion_, false)) sink_.suspect(*this, suspicion());
}

void Job::tell_of_resumption(const WatchedProcess& process, const std::string& kernel) {
  const std::string text = fmt::format("{} in {} has moved again or ended, so the warning no longer stands",
                                       kernel_text(kernel), peer_text(process.peer()));
  spdlog::info("{}", printable(text));
  send_to(process, text);
  const Withdrawal withdrawal{process.peer().process, kernel, text};
  sink_.withdraw(withdrawal, apply(withdrawal, batch_.last) ? &batch_.last : nullptr);
}

std::vector<ReportBatch::Prospect> Job::prospects() const {
  using Prospect = ReportBatch::Prospect;
  std::vector<Prospect> all;
  for (const auto& [id, process] : processes_)
    if (!process.attachments().empty() && !process.is_held() && !process.has_stalled())
      all.push_back(any_source(process, &EvidenceSource::is_sampling) ? Prospect::sampling
                    : any_source(process, &EvidenceSource::is_timed)  ? Prospect::running
                                                                      : Prospect::idle);
  return all;
}

Report Job::suspicion() const {
  Report all = batch_.pending();
  for (const auto& [id, process] : processes_)
    if (!process.is_held()) merge(all, process.suspicion());
  for (ReportedFinding& finding : all.findings) finding.action = Action::interrupted;
  return all;
}

void Job::flush_reports() {
  if (batch_.pending().findings.empty()) return;
  auto [report, replaces_last] = batch_.take();
  list_processes(report);
  sink_.publish(report, replaces_last ? &batch_.last : nullptr);
  for (const Reply& reply : std::exchange(replies_, {})) reply(report);

  for (auto& [id, process] : processes_) {
    if (!process.is_held()) continue;
    if (const auto its = std::ranges::find(report.findings, id, &ReportedFinding::process);
        its != report.findings.end())
      send_to(process, fmt::format("{}{}: {}{}", its->is_warning() ? "warning: " : "", name_of(its->kind), its->summary,
                                   report.id.empty() ? "" : " (warpdog report " + report.id + ")"));
    process.act();
  }
  batch_.last = std::move(report);
  has_new_suspicion_ = true;
}

bool Job::is_over() const {
  return std::ranges::all_of(
      processes_, [](const auto& entry) { return entry.second.attachments().empty() && !entry.second.is_held(); });
}

void Job::list_processes(Report& report) const {
  std::vector<Peer> peers;
  for (const auto& [id, process] : processes_) {
    const std::optional<Status> status = process.status();
    peers.emplace_back(process.peer()).state = status ? state_text(*status) : "";
  }
  describe_processes(report, peers);
}

std::vector<Status> Job::statuses() const {
  std::vector<Status> all;
  for (const auto& [id, process] : processes_)
    if (auto status = process.status()) all.emplace_back(std::move(*status)).job = name_;
  return all;
}

bool Job::answers_to(const std::string& name) const {
  return name == name_ || std::ranges::any_of(processes_, [&](const auto& entry) {
           return !entry.second.attachments().empty() && std::to_string(entry.first) == name;
         });
}

Report Job::inspection() {
  if (!batch_.last.findings.empty() && std::ranges::count(statuses(), State::stalled, &Status::state) != 0)
    return batch_.last;
  Report report;
  for (auto& [id, process] : processes_) merge(report, process.inspection());
  list_processes(report);
  return report;
}

void Job::inspect(const std::string& name, Reply reply) {
  for (auto& [id, process] : processes_)
    if (name == name_ || name == std::to_string(id)) process.start_inspection();
  replies_.push_back(std::move(reply));
  collect();
}

void Job::dump(const std::string& name, Reply reply) {
  std::vector<WatchedProcess*> chosen;
  for (auto& [id, process] : processes_)
    if (process.has_dumps_armed() && (name == name_ || name == std::to_string(id))) chosen.push_back(&process);
  if (chosen.empty()) throw std::runtime_error("it was not started with dumps armed, as by `warpdog env --dump`");
  std::erase_if(chosen, [](const WatchedProcess* process) { return !any_source(*process, &EvidenceSource::is_timed); });
  if (chosen.empty()) throw std::runtime_error("it is running no kernel");
  replies_.push_back(std::move(reply));
  for (WatchedProcess* process : chosen) process->time_out_now();
}

}  // namespace warpdog
