#include "daemon/report/source.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fstream>
#include <set>

namespace warpdog {
namespace {

constexpr std::size_t most_sites = 64, longest_line = 200, largest_source = std::size_t{8} << 20;
constexpr Index lines_around = 6;

// It has no lines if the file cannot be read.
Excerpt excerpt_around(const std::filesystem::path& directory, const Site& site) {
  // The path comes from a program or a dump, and the report may be shared, so nothing but source is quoted.
  constexpr std::array extensions = {".cu",  ".cuh", ".h",  ".hh",  ".hpp", ".hxx",
                                     ".inl", ".c",   ".cc", ".cpp", ".cxx", ".py"};
  const std::filesystem::path path = directory / site.file;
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

void quote_source(const std::filesystem::path& directory, Report& report) {
  std::set<Site> sites;
  const auto add = [&](const Site& site) {
    if (sites.size() < most_sites) sites.insert(site);
  };
  for (const ReportedFinding& finding : report.findings) add(finding.site);
  for (const ReportedFinding& finding : report.findings) {
    for (const Waiting& waiting : finding.waiters) add(waiting.site);
    for (const Event& link : finding.chain) add(link.site);
  }
  for (const Site& site : sites) {
    Excerpt excerpt = excerpt_around(directory, site);
    if (site.line - excerpt.first.line >= excerpt.lines.size()) continue;
    report.source[site] = boost::trim_copy(excerpt.lines[site.line - excerpt.first.line]);
    report.excerpts.push_back(std::move(excerpt));
  }
}

}  // namespace warpdog
