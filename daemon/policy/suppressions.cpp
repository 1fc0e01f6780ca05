#include "daemon/policy/suppressions.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <sstream>

#include <warpdog/detail/parse.hpp>

#include "instrumentation/system/files.hpp"

namespace warpdog {
namespace {

bool fits(const std::string& pattern, std::string_view text) {
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string(text)); }

}  // namespace

bool Suppression::matches(Kind found, const std::vector<Site>& sites) const {
  const auto is_here = [&](const Site& site) {
    return (fits(file, site.file) || fits("*/" + file, site.file)) && (!line || line == site.line);
  };
  return fits(kind, name_of(found)) && std::ranges::any_of(sites, is_here);
}

Suppression parse_suppression(std::string_view text) {
  const std::size_t at = text.find('@');
  Suppression rule{trimmed(text.substr(0, at))};
  if (std::ranges::none_of(names_in(kind_names), [&](std::string_view name) { return fits(rule.kind, name); }))
    throw std::runtime_error(fmt::format("a suppression is KIND[@FILE[:LINE]], and \"{}\" is none of these kinds: {}",
                                         rule.kind, fmt::join(names_in(kind_names), ", ")));
  if (at == std::string_view::npos) return rule;
  const std::string_view place = text.substr(at + 1);
  const std::size_t colon = place.rfind(':');
  rule.file = trimmed(place.substr(0, colon));
  if (rule.file.starts_with("./")) rule.file.erase(0, 2);
  if (rule.file.empty()) throw std::runtime_error(fmt::format("the suppression \"{}\" names no file", text));
  if (colon == std::string_view::npos) return rule;
  const auto line = detail::parse_number<Index>(trimmed(place.substr(colon + 1)), 1);
  if (!line) throw std::runtime_error(fmt::format("the suppression \"{}\" must end in a line number", text));
  rule.line = *line;
  return rule;
}

std::vector<Suppression> read_suppressions(const std::filesystem::path& path) {
  std::istringstream lines(
      boost::replace_all_copy(boost::replace_all_copy(read_text_file(path), "\r\n", "\n"), "\r", "\n"));
  std::vector<Suppression> rules;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    try {
      if (const std::string rule = trimmed(line.substr(0, line.find('#'))); !rule.empty())
        rules.push_back(parse_suppression(rule));
    } catch (const std::runtime_error& failure) {
      throw std::runtime_error(fmt::format("{}:{}: {}", path.string(), number, failure.what()));
    }
  }
  return rules;
}

}  // namespace warpdog
