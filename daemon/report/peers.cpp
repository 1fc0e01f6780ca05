#include "daemon/report/peers.hpp"

#include <fmt/core.h>

#include <set>

namespace warpdog {
namespace {

std::string details_of(const Finding& finding) {
  std::string details = fmt::format("{} {}", fingerprint(finding), finding.round.value_or(0));
  for (const Suspect& culprit : finding.culprits) details += " " + group_text(culprit.who);
  return details;
}

// False if all are alike.
bool compare(Report& report, std::string (*likeness)(const Finding&)) {
  std::map<int, std::set<std::string>> by_process;
  for (const Finding& finding : report.findings) by_process[finding.process].insert(likeness(finding));
  std::map<std::set<std::string>, std::size_t> sizes;
  for (const Peer& peer : report.processes) ++sizes[by_process[peer.process]];
  std::size_t largest = 0, as_large = 0;
  for (const auto& [group, size] : sizes) largest = std::max(largest, size);
  for (const auto& [group, size] : sizes) as_large += size == largest ? 1 : 0;
  for (Peer& peer : report.processes) peer.differs = as_large == 1 && sizes[by_process[peer.process]] != largest;
  return sizes.size() > 1;
}

}  // namespace

void point_out_who_differs(Report& report) {
  if (!compare(report, fingerprint)) compare(report, details_of);
  std::ranges::stable_sort(report.processes, {}, [](const Peer& peer) {
    return std::tuple(!peer.differs, peer.rank.size(), peer.rank, peer.process);
  });
  std::map<int, std::size_t> places;
  for (const Peer& peer : report.processes) places.emplace(peer.process, places.size());
  std::ranges::stable_sort(report.findings, {},
                           [&](const Finding& finding) { return std::pair(finding.warning, places[finding.process]); });
}

}  // namespace warpdog
