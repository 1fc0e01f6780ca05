#include "daemon/report/source.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fstream>
#include <set>

#include "daemon/report/wording/hosts.hpp"

namespace warpdog {
namespace {

constexpr std::size_t most_sites = 64, longest_line = 200, largest_source = std::size_t{8} << 20;
constexpr Index lines_around = 6;

constexpr std::string_view not_found = "no source is quoted, since it is not at ";

bool has_line(const Site& site) { return site.line != 0 && !site.file.empty(); }

// The last move that fits counts.
std::filesystem::path moved(const std::filesystem::path& file, const SourceMap& moves) {
  std::filesystem::path now = file;
  for (const auto& [from, to] : moves)
    if (const auto rest = file.lexically_normal().lexically_relative(from.lexically_normal());
        !rest.empty() && *rest.begin() != "..")
      now = (to / rest).lexically_normal();
  return now;
}

// It has no lines if the file cannot be read.
Excerpt excerpt_around(const std::filesystem::path& path, const Site& site) {
  // The path comes from a program or a dump, and the report may be shared, so nothing but source is quoted.
  constexpr std::array extensions = {".cu",  ".cuh", ".h",  ".hh",  ".hpp", ".hxx",
                                     ".inl", ".c",   ".cc", ".cpp", ".cxx", ".py"};
  Excerpt excerpt{{site.file, site.line - std::min(site.line - 1, lines_around)}};
  std::error_code missing;
  if (site.line == 0 || std::ranges::count(extensions, path.extension().string()) == 0 ||
      std::filesystem::file_size(path, missing) > largest_source)
    return excerpt;
  std::ifstream file(path);
  std::string line;
  for (Index number = 1; number <= site.line + lines_around && std::getline(file, line); ++number)
    if (number >= excerpt.first.line) excerpt.lines.push_back(boost::trim_right_copy(line).substr(0, longest_line));
  return excerpt;
}

}  // namespace

void quote_source(const std::filesystem::path& directory, const SourceMap& moves, Report& report) {
  std::set<Site> sites;
  const auto add = [&](const Site& site) {
    if (sites.size() < most_sites) sites.insert(site);
  };
  for (const ReportedFinding& finding : report.findings) add(finding.site);
  for (const ReportedFinding& finding : report.findings) {
    for (const Waiting& waiting : finding.waiters) add(waiting.site);
    for (const Event& link : finding.chain) add(link.site);
    for (const ReportedSignal& signal : finding.signals) add(signal.site);
    for (const Waiting& waiting : finding.waiters) add(waiting.helper);
    for (const RankGroup& group : finding.ranks) add(group.site);
  }
  const std::set<Site> of_findings = sites;
  for (const Peer& peer : report.processes) {
    for (const Event& line : host_lines(peer.host)) add(line.site);
    for (const LaunchOrigin& origin : peer.host.launches)
      if (const Frame* frame = users_frame(origin.stack)) add(frame->site);
  }
  for (const Site& site : sites) {
    if (report.source.contains(site)) continue;
    Excerpt excerpt = excerpt_around(directory / moved(site.file, moves), site);
    if (site.line - excerpt.first.line >= excerpt.lines.size()) continue;
    report.source[site] = boost::trim_copy(excerpt.lines[site.line - excerpt.first.line]);
    report.excerpts.push_back(std::move(excerpt));
  }
  std::erase_if(report.notes, [](const std::string& note) { return note.starts_with(not_found); });
  const auto with_line = std::ranges::find_if(of_findings, has_line);
  const auto is_quoted = [&](const Site& site) { return report.source.contains(site); };
  if (with_line != of_findings.end() && std::ranges::none_of(of_findings, is_quoted))
    report.notes.push_back(std::string(not_found) + moved(with_line->file, moves).string() +
                           (moves.empty() ? "; --source-map FROM=TO says where it has moved" : ""));
}

}  // namespace warpdog
