#include "daemon/job.hpp"

#include <spdlog/spdlog.h>

#include <warpdog/layout/access.hpp>

#include "daemon/board_client.hpp"
#include "daemon/executor_client.hpp"
#include "daemon/launch_client.hpp"
#include "daemon/report/peers.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

// A launcher ends all processes once one fails, so the first verdict waits for those of the others.
constexpr Duration shortest_gathering = 250ms, longest_gathering = 2s;
constexpr Duration open_to_additions = 10min;
constexpr std::size_t most_findings = 1024;

bool concerns(const Report& report, pid_t process) {
  return std::ranges::count(report.findings, process, &Finding::process) != 0;
}

std::string state_text(const Status& status) {
  if (status.kernels.empty()) return status.state == State::idle ? "running no kernel" : "running a kernel";
  const std::string& name = status.kernels.front().name;
  return fmt::format("{} {}", status.state == State::running ? "running" : "waiting in",
                     name.empty() ? "a kernel" : short_name(name));
}

}  // namespace

template <class Test>
bool Job::any_of_process(pid_t process, Test test) const {
  return std::ranges::any_of(
      seats_, [&](const Seat& seat) { return seat.member->process().id() == process && test(*seat.member); });
}

std::unique_ptr<Member> Job::make_member(layout::word magic, detail::descriptor file, Process process) {
  if (magic == launches::log_magic) return std::make_unique<LaunchClient>(std::move(file), std::move(process), policy_);
  if (magic == layout::executor::log_magic)
    return std::make_unique<ExecutorClient>(std::move(file), std::move(process), policy_);
  if (magic != layout::board_magic) throw std::runtime_error("it has sent no board");
  const pid_t id = process.id();
  const auto end_with_lines = [this, id](Report& report) {
    return any_of_process(id, [&](Member& member) { return member.end_with_lines(report); });
  };
  const auto have_dumps_armed = [this, id] { return any_of_process(id, std::mem_fn(&Member::has_dumps_armed)); };
  return std::make_unique<BoardClient>(std::move(file), std::move(process), policy_,
                                       BoardClient::Siblings{end_with_lines, have_dumps_armed});
}

Job::Handle Job::add(const layout::hello& hello, detail::descriptor file, Line line) {
  const Peer peer{line.process.id(), line.process.name(), layout::read_text(hello.rank)};
  seats_.push_back({make_member(hello.magic, std::move(file), std::move(line.process)), std::move(line.send),
                    std::move(line.credit)});
  std::erase_if(records_, [&](const auto& entry) {
    return entry.second.seats == 0 && entry.second.peer.rank == peer.rank && !concerns(gathered_, entry.first);
  });
  ++records_.try_emplace(peer.process, Record{peer}).first->second.seats;
  return std::prev(seats_.end());
}

void Job::remove(Handle seat) {
  seat->has_left = true;
  seat->send = {};
  if (!seat->has_failed) seat->member->finish();
  if (const auto* executor = dynamic_cast<const ExecutorClient*>(seat->member.get())) {
    const layout::executor::totals its = executor->totals();
    totals_ = {totals_.launches + its.launches,
               totals_.grids + its.grids,
               std::max(totals_.most_blocks, its.most_blocks),
               std::max(totals_.widest_block, its.widest_block),
               std::max(totals_.accesses, its.accesses),
               totals_.raced | its.raced};
  }
  settle();
}

bool Job::poll(Duration elapsed) {
  constexpr Duration sharing_interval = 10ms;
  const auto any = [&](auto test) { return std::ranges::any_of(seats_, test, &Seat::member); };
  const bool has_waiters = any(&Member::has_waiters);
  if ((since_sharing_ += elapsed) >= sharing_interval && any(&Member::is_timed)) share_progress();
  for (Seat& seat : seats_) poll(seat, elapsed);
  since_last_ += elapsed;
  if (!gathered_.findings.empty()) gathering_ += elapsed;
  settle();
  return has_waiters;
}

void Job::poll(Seat& seat, Duration elapsed) const {
  seat.unpolled += elapsed;
  if (seat.is_held || seat.has_failed || (seat.credit && *seat.credit < 0s)) return;
  const auto began = std::chrono::steady_clock::now();
  try {
    seat.member->poll(std::exchange(seat.unpolled, {}), is_stopped_);
  } catch (const std::exception& failure) {
    seat.has_failed = true;
    spdlog::warn("process {} is no longer watched: {}", seat.member->process().id(), printable(failure.what()));
  }
  if (seat.credit) *seat.credit -= std::chrono::steady_clock::now() - began;
}

void Job::share_progress() {
  std::set<pid_t> progressed, looked_at;
  since_sharing_ = {};
  is_stopped_ = false;
  for (const Seat& seat : seats_) {
    const Process& process = seat.member->process();
    if (seat.member->take_progress()) progressed.insert(process.id());
    if (looked_at.insert(process.id()).second) is_stopped_ |= process.is_stopped();
  }
  if (progressed.empty()) return;
  for (const Seat& seat : seats_) seat.member->note_progress(progressed.contains(seat.member->process().id()));
}

// That a kernel was cut short is no news once its stall has been told, or if its board knows more.
bool Job::is_redundant(const Finding& finding) const {
  const auto knows_more = [](const Member& member) {
    return dynamic_cast<const BoardClient*>(&member) != nullptr && member.is_suspicious();
  };
  return finding.action == interrupted &&
         (records_.at(finding.process).has_stalled ||
          (finding.evidence == "launch-log" && any_of_process(finding.process, knows_more)));
}

void Job::settle() {
  for (Seat& seat : seats_) {
    has_new_suspicion_ |= seat.member->take_change_of_suspicion();
    std::optional<Report> verdict = seat.member->take_verdict();
    if (!verdict || is_redundant(verdict->findings.front())) continue;
    const Finding& first = verdict->findings.front();
    records_.at(first.process).has_stalled |=
        first.action == interrupted || (!first.warning && first.action != "recovered");
    merge(gathered_, std::move(*verdict));
    seat.is_held = has_new_suspicion_ = true;
  }
  std::erase_if(seats_, [&](const Seat& seat) {
    if (!seat.has_left || (!seat.has_failed && (seat.is_held || seat.member->is_at_work()))) return false;
    --records_.at(seat.member->process().id()).seats;
    has_new_suspicion_ |= seat.member->is_suspicious();
    return true;
  });
  if (!gathered_.findings.empty() && !awaits_others()) publish();
  std::erase_if(records_, [&](const auto& entry) {
    return entry.second.seats == 0 && entry.second.peer.rank.empty() && !concerns(gathered_, entry.first);
  });
  if (std::exchange(has_new_suspicion_, false)) audience_.suspect(*this, suspicion());
}

bool Job::awaits_others() const {
  return std::ranges::any_of(seats_, [&](const Seat& seat) {
    const Member& member = *seat.member;
    if (concerns(gathered_, member.process().id()) || records_.at(member.process().id()).has_stalled) return false;
    return gathering_ < (member.is_at_work() ? policy_.dump_patience
                         : member.is_timed() ? longest_gathering
                                             : shortest_gathering);
  });
}

Report Job::suspicion() const {
  Report all = gathered_;
  for (const Seat& seat : seats_)
    if (seat.member->is_suspicious())
      if (Report its = seat.member->suspicion(); !is_redundant(its.findings.front())) merge(all, std::move(its));
  for (Finding& finding : all.findings) finding.action = interrupted;
  return all;
}

void Job::publish() {
  if (gathered_.findings.empty()) return;
  Report report = std::exchange(gathered_, {});
  if (report.findings.size() > most_findings) {
    report.notes.push_back(fmt::format("{} more findings are left out", report.findings.size() - most_findings));
    report.findings.resize(most_findings);
  }
  const bool adds_to_last = since_last_ < open_to_additions && last_.findings.size() < most_findings &&
                            std::ranges::all_of(report.findings, [&](const Finding& finding) {
                              return std::ranges::count(last_.processes, finding.process, &Peer::process) != 0 &&
                                     !concerns(last_, finding.process);
                            });
  if (adds_to_last) {
    Report more = std::exchange(report, last_);
    merge(report, std::move(more));
  }
  name_processes(report);
  audience_.publish(report, adds_to_last ? &last_ : nullptr);
  for (const Reply& reply : std::exchange(replies_, {})) reply(report);

  for (Seat& seat : seats_) {
    if (!std::exchange(seat.is_held, false)) continue;
    const auto its = std::ranges::find(report.findings, seat.member->process().id(), &Finding::process);
    if (seat.send && its != report.findings.end())
      seat.send(printable(fmt::format("warpdog: {}: {}{}", name_of(its->kind), its->summary,
                                      report.id.empty() ? "" : " (warpdog report " + report.id + ")")) +
                "\n");
    seat.member->act();
  }
  gathering_ = since_last_ = {};
  last_ = std::move(report);
  has_new_suspicion_ = true;
}

void Job::name_processes(Report& report) {
  std::map<int, Peer> peers;
  for (const Peer& peer : report.processes) peers[peer.process] = peer;
  for (const auto& [id, record] : records_) peers[id] = record.peer;
  for (auto& [id, peer] : peers) peer.state = "not using the device any more";
  for (const Status& status : statuses()) peers[status.process].state = state_text(status);
  std::set<int> described;
  for (const Finding& finding : report.findings)
    if (described.insert(finding.process).second)
      peers[finding.process].state = fmt::format("{} in {}{}", name_of(finding.kind), kernel_text(finding),
                                                 finding.site == Site{} ? "" : " at " + site_text(finding.site));
  report.processes.clear();
  for (const auto& [id, peer] : peers) report.processes.push_back(peer);
  point_out_who_differs(report);
}

std::vector<Status> Job::statuses() {
  std::map<pid_t, Status> all;
  for (const Seat& seat : seats_) {
    if (seat.has_left) continue;
    const Peer& peer = records_.at(seat.member->process().id()).peer;
    Status& status = all.try_emplace(peer.process, Status{peer.process, peer.name, name_, peer.rank}).first->second;
    seat.member->describe(status);
    if (seat.member->is_suspicious()) status.state = std::max(status.state, State::suspect);
  }
  std::vector<Status> list;
  list.reserve(all.size());
  for (auto& [id, status] : all) {
    join_kernels(status.kernels);
    list.push_back(std::move(status));
  }
  return list;
}

bool Job::answers_to(const std::string& name) const {
  return name == name_ || std::ranges::any_of(records_, [&](const auto& entry) {
           return entry.second.seats != 0 && std::to_string(entry.first) == name;
         });
}

Report Job::inspect() {
  const std::vector<Status> now = statuses();
  if (!last_.findings.empty() && std::ranges::count(now, State::stalled, &Status::state) != 0) return last_;
  Report report = suspicion();
  for (Finding& finding : report.findings) finding.action = "none";
  name_processes(report);
  return report;
}

void Job::dump(const std::string& name, Reply reply) {
  std::vector<LaunchClient*> logs;
  for (const Seat& seat : seats_)
    if (auto* log = dynamic_cast<LaunchClient*>(seat.member.get());
        log != nullptr && log->has_dumps_armed() && (name == name_ || name == std::to_string(log->process().id())))
      logs.push_back(log);
  if (logs.empty()) throw std::runtime_error("it was not started with dumps armed, as by `warpdog env --dump`");
  std::erase_if(logs, [](const LaunchClient* log) { return !log->is_timed(); });
  if (logs.empty()) throw std::runtime_error("it is running no kernel");
  replies_.push_back(std::move(reply));
  for (LaunchClient* log : logs) log->dump_now();
}

}  // namespace warpdog
