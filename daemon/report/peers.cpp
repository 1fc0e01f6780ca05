#include "daemon/report/peers.hpp"

#include <fmt/core.h>

#include <set>

#include "daemon/report/wording/phrases.hpp"

namespace warpdog {
namespace {

std::string details_of(const ReportedFinding& finding) {
  std::string details = fmt::format("{} {}", fingerprint(finding), finding.round.value_or(0));
  for (const Suspect& culprit : finding.culprits) details += " " + group_text(culprit.who);
  return details;
}

// False if all are alike.
bool compare(Report& report, std::string (*likeness)(const ReportedFinding&)) {
  std::map<int, std::set<std::string>> by_process;
  for (const ReportedFinding& finding : report.findings) by_process[finding.process].insert(likeness(finding));
  std::map<std::set<std::string>, std::size_t> sizes;
  for (const Peer& peer : report.processes) ++sizes[by_process[peer.process]];
  std::size_t largest = 0, as_large = 0;
  for (const auto& [group, size] : sizes) largest = std::max(largest, size);
  for (const auto& [group, size] : sizes) as_large += size == largest ? 1 : 0;
  for (Peer& peer : report.processes) peer.differs = as_large == 1 && sizes[by_process[peer.process]] != largest;
  return sizes.size() > 1;
}

void point_out_who_differs(Report& report) {
  if (!compare(report, fingerprint)) compare(report, details_of);
  std::ranges::stable_sort(report.processes, {}, [](const Peer& peer) {
    return std::tuple(!peer.differs, peer.rank.size(), peer.rank, peer.process);
  });
  std::map<int, std::size_t> places;
  for (const Peer& peer : report.processes) places.emplace(peer.process, places.size());
  std::ranges::stable_sort(report.findings, {}, [&](const ReportedFinding& finding) {
    return std::pair(finding.is_warning(), places[finding.process]);
  });
}

}  // namespace

void describe_processes(Report& report, const std::vector<Peer>& processes) {
  std::map<int, Peer> peers;
  for (const Peer& peer : report.processes) (peers[peer.process] = peer).state.clear();
  for (const Peer& peer : processes) peers[peer.process] = peer;
  std::set<int> described;
  for (const ReportedFinding& finding : report.findings)
    if (described.insert(finding.process).second)
      peers[finding.process].state = fmt::format("{} in {}{}", name_of(finding.kind), kernel_text(finding.kernel),
                                                 finding.site == Site{} ? "" : " at " + site_text(finding.site));
  report.processes.clear();
  for (auto& [id, peer] : peers) {
    if (peer.state.empty()) peer.state = "not using the device any more";
    report.processes.push_back(peer);
  }
  point_out_who_differs(report);
}

}  // namespace warpdog
