#include "daemon/watch/survey.hpp"

#include "daemon/report/job_verdict.hpp"
#include "daemon/watch/detached.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

constexpr Duration patience_with_samples = 20s, patience_with_stacks = 3s;

// Ids are unique only on one host, so this one is that on which most of them match.
std::string own_host(const std::vector<nccl::RasProcess>& all, const std::vector<Peer>& peers) {
  std::map<std::string, std::size_t> matches;
  for (const nccl::RasProcess& process : all)
    matches[process.host] += static_cast<std::size_t>(std::ranges::count(peers, process.pid, &Peer::process));
  const auto best = std::ranges::max_element(matches, {}, [](const auto& entry) { return entry.second; });
  return best != matches.end() && best->second != 0 ? best->first : "";
}

const Membership* widest_of(const std::vector<Membership>& memberships) {
  const auto widest = std::ranges::max_element(memberships, {}, &Membership::size);
  return widest != memberships.end() ? &*widest : nullptr;
}

// A launcher gives no ranks to processes that the program starts itself, or gives all of them the same.
void number_by_nccl_if_need_be(std::vector<Peer>& peers) {
  std::set<std::string> ranks = {""};
  const bool are_numbered = std::ranges::all_of(
      peers, [&](const Peer& peer) { return peer.doing.memberships.empty() || ranks.insert(peer.rank).second; });
  for (Peer& peer : peers)
    if (const Membership* widest = widest_of(peer.doing.memberships); widest != nullptr && !are_numbered)
      peer.rank = std::to_string(widest->rank);
}

// Whether it has made fewer calls of some operation than one of these.
bool lags(const nccl::RasProcess& process, const std::vector<Peer>& peers) {
  for (const Membership& its : process.memberships)
    for (const Peer& peer : peers)
      for (const Membership& own : peer.doing.memberships)
        if (own.communicator == its.communicator && std::ranges::any_of(its.counts, [&](const auto& calls) {
              return own.counts.contains(calls.first) && calls.second < own.counts.at(calls.first);
            }))
          return true;
  return false;
}

void add_ras(const std::vector<nccl::RasProcess>& all, std::vector<Peer>& peers) {
  const std::string host = own_host(all, peers);
  std::vector<const nccl::RasProcess*> others;
  std::string world;  // the communicator that numbers the ranks as the launcher does
  for (const nccl::RasProcess& process : all) {
    const auto peer = std::ranges::find(peers, process.pid, &Peer::process);
    if (process.host != host || peer == peers.end()) {
      others.push_back(&process);
      continue;
    }
    if (peer->doing.activity != RankState::Activity::exited) peer->doing.memberships = process.memberships;
    const Membership& widest = *widest_of(process.memberships);
    if (peer->rank.empty()) peer->rank = std::to_string(widest.rank);
    if (rank_of(*peer) == widest.rank) world = widest.communicator;
  }
  std::vector<Peer> told_of;
  for (const nccl::RasProcess* process : others) {
    const auto place = std::ranges::find(process->memberships, world, &Membership::communicator);
    if (place == process->memberships.end() || (!process->is_dead && !lags(*process, peers))) continue;
    told_of.push_back(
        {.process = process->pid,
         .rank = std::to_string(place->rank),
         .state = process->is_dead ? "dead, as NCCL says" : "behind, as NCCL says",
         .node = process->host,
         .is_told_of = true,
         .doing = {
             process->is_dead ? RankState::Activity::exited : RankState::Activity::unknown, {}, process->memberships}});
  }
  std::ranges::move(told_of, std::back_inserter(peers));
}

}  // namespace

Survey::Survey(Processes& processes, Depth depth) : processes_(processes), depth_(depth) {
  if (depth == Depth::stacks) return;
  std::vector<pid_t> running;
  std::optional<std::string> address;
  for (auto& [id, process] : processes) {
    if (process.attachments().empty()) continue;
    const Peer peer = process.describe();
    running.push_back(id);
    if (!peer.doing.waits.empty()) address = process.ras_address();
    if (process.is_a_rank() && peer.doing.activity == RankState::Activity::in_kernel && !process.is_held())
      process.start_inspection(false);
  }
  if (address) ras_ = detached([where = *address, running] { return nccl::ask_ras(where, running); });
}

bool Survey::is_done(Duration elapsed) {
  waited_ += elapsed;
  const auto any = [&](bool (WatchedProcess::*holds)() const) {
    return std::ranges::any_of(processes_, [&](const auto& entry) { return (entry.second.*holds)(); });
  };
  // The stacks come last, so that they are fresh, and show no thread as it is held up by a sample.
  if (!has_asked_for_stacks_) {
    const bool is_waiting = any(&WatchedProcess::is_sampling) || (ras_.valid() && !is_ready(ras_));
    if (depth_ == Depth::ranks && is_waiting && waited_ < patience_with_samples) return false;
    for (auto& [id, process] : processes_) process.request_stacks();
    std::tie(has_asked_for_stacks_, waited_) = std::pair(true, Duration{});
  }
  return !any(&WatchedProcess::is_reading_stacks) || waited_ >= patience_with_stacks;
}

void Survey::complete(Report& report) {
  try {
    if (is_ready(ras_)) add_ras(ras_.get(), report.processes);
  } catch (const std::runtime_error& failure) {
    report.notes.push_back(std::string("NCCL's RAS service is not used: ") + failure.what());
  }
}

std::vector<Peer> peers_of(Processes& processes, std::optional<Duration> since_interruption) {
  // Signals reach the processes of a job at about the same time, and they take a while to end.
  constexpr Duration together = 1s, longest_ending = 15s;
  constexpr Index shortest_wait_ms = 200;
  std::multimap<Duration, Peer, std::greater<>> by_departure;
  for (auto& [id, process] : processes) by_departure.emplace(process.since_leaving().value_or(-1s), process.describe());
  std::vector<Peer> peers;
  // The end begins as the first process goes that was waiting or stalled. Those that went before had died by
  // themselves.
  bool is_ending = false;
  for (auto& [since, peer] : by_departure) {
    const bool was_waiting = std::ranges::any_of(peer.doing.waits, [&](const Collective& wait) {
      return !peers.empty() || std::chrono::milliseconds(wait.waited_ms) >= suspicious_silence;
    });
    is_ending |= since >= 0s && since < longest_ending && (was_waiting || processes.at(peer.process).has_stalled());
    is_ending |= since_interruption && since < *since_interruption + together;
    if (since >= 0s && !is_ending) {
      peer.doing = {RankState::Activity::exited, {}, peer.doing.memberships};
      std::tie(peer.state, peer.host) = std::pair("not using the device any more", HostState{});
    }
    // In a healthy job some collective is always running.
    if (!is_ending &&
        std::erase_if(peer.doing.waits, [](const Collective& wait) { return wait.waited_ms < shortest_wait_ms; }) !=
            0 &&
        peer.doing.waits.empty())
      peer.doing.activity = RankState::Activity::working;
    peers.push_back(std::move(peer));
  }
  number_by_nccl_if_need_be(peers);
  return peers;
}

}  // namespace warpdog
