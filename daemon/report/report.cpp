#include "daemon/report/report.hpp"

#include <fmt/format.h>

#include <boost/crc.hpp>
#include <set>

#include "daemon/report/names.hpp"
#include "daemon/report/wording/phrases.hpp"

namespace warpdog {
namespace {

template <class T>
void add_new(std::vector<T>& to, const std::vector<T>& more) {
  for (const T& item : more)
    if (std::ranges::find(to, item) == to.end()) to.push_back(item);
}

std::string digest(const std::string& text) {
  constexpr std::uint64_t ecma_182 = 0x42F0E1EBA9EA3693;
  return fmt::format("{:016x}", boost::crc<64, ecma_182, ~0ULL, ~0ULL, true, true>(text.data(), text.size()));
}

}  // namespace

void merge(Report& all, Report more) {
  if (more.findings.empty() && more.notes.empty()) return;
  if (all.findings.empty() && all.notes.empty()) {
    all = std::move(more);
    return;
  }
  update_processes(all, std::exchange(more.processes, {}));
  append(all, std::move(more));
}

void append(Report& all, Report more) {
  std::ranges::move(more.findings, std::back_inserter(all.findings));
  add_new(all.notes, more.notes);
  add_new(all.excerpts, more.excerpts);

  all.source.merge(more.source);
}

void update_processes(Report& report, std::vector<Peer> processes) {
  if (processes.empty()) return;
  std::set<ProcessId> newer;
  for (const Peer& peer : processes) newer.insert(peer.id());
  std::erase_if(report.processes, [&](const Peer& peer) { return newer.contains(peer.id()); });
  std::ranges::move(processes, std::back_inserter(report.processes));
}

void limit_findings(Report& report) {
  if (report.findings.size() <= most_findings) return;
  report.notes.push_back(fmt::format("{} more findings are left out", report.findings.size() - most_findings));
  report.findings.resize(most_findings);
}

bool apply(const Withdrawal& withdrawal, Report& report) {
  bool applies = false;
  for (ReportedFinding& finding : report.findings)
    if (finding.is_warning() && finding.action == Action::none && finding.process == withdrawal.process &&
        finding.kernel == withdrawal.kernel)
      applies |= !std::exchange(finding.has_resumed, true);
  if (applies) add_new(report.notes, {withdrawal.note});
  return applies;
}

bool has_errors(const Report& report) { return !std::ranges::all_of(report.findings, &ReportedFinding::is_warning); }

bool concerns(const Report& report, int process) {
  return std::ranges::count(report.findings, process, &ReportedFinding::process) != 0;
}

std::string fingerprint(const ReportedFinding& finding) {
  return digest(fmt::format("{}\n{}\n{}", name_of(finding.kind),
                            finding.kernel.empty() ? unknown_kernel : short_name(finding.kernel),
                            site_text(finding.site)));
}

std::string fingerprint(const std::vector<ReportedFinding>& findings) {
  std::set<std::string> all;
  for (const ReportedFinding& finding : findings) all.insert(fingerprint(finding));
  return all.size() == 1 ? *all.begin() : digest(fmt::format("{}", fmt::join(all, "\n")));
}

}  // namespace warpdog
