#include "daemon/report/source.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fstream>
#include <set>

#include "daemon/report/files.hpp"

namespace warpdog {
namespace {

std::optional<std::string> line_of(const std::filesystem::path& path, Index number) {
  constexpr std::size_t longest = 200;
  // The path comes from a program or a dump, and the report may be shared, so nothing but source is quoted.
  constexpr std::array extensions = {".cu",  ".cuh", ".h",  ".hh",  ".hpp", ".hxx",
                                     ".inl", ".c",   ".cc", ".cpp", ".cxx", ".py"};
  std::error_code missing;
  if (number == 0 || std::ranges::count(extensions, path.extension().string()) == 0 ||
      std::filesystem::file_size(path, missing) > largest_file)
    return std::nullopt;
  std::ifstream file(path);
  std::string line;
  for (; number != 0; --number)
    if (!std::getline(file, line)) return std::nullopt;
  return boost::trim_copy(line).substr(0, longest);
}

}  // namespace

void quote_source(const std::filesystem::path& directory, Report& report) {
  std::set<Site> sites;
  for (const Finding& finding : report.findings) {
    sites.insert(finding.site);
    for (const Waiting& waiting : finding.waiters) sites.insert(waiting.site);
    for (const Event& link : finding.chain) sites.insert(link.site);
  }
  for (const Site& site : sites)
    if (const auto line = line_of(directory / site.file, site.line)) report.source[site] = *line;
}

}  // namespace warpdog
