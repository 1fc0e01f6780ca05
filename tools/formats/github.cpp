#include <fmt/core.h>

#include <set>

#include "tools/formats/formats.hpp"
#include "tools/formats/text.hpp"

namespace warpdog {
namespace {

std::string escaped(const std::string& text, std::string_view special) {
  std::string result;
  for (const char c : text)
    result += special.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("%{:02X}", c);
  return result;
}

std::string property(const std::string& text) { return escaped(printable(text), "%:,"); }

}  // namespace

std::string to_github(const Report& report) {
  std::string commands;
  std::set<std::string> told;
  for (const ReportedFinding& finding : report.findings) {
    if (!told.insert(fingerprint(finding)).second) continue;
    const std::string place =
        finding.site.line == 0
            ? ""
            : fmt::format("file={},line={},", property(path_in_project(finding.site)), finding.site.line);
    commands += fmt::format("::{} {}title={}::{}\n", name_of(finding.severity), place,
                            property(fmt::format("warpdog: {} in {}", name_of(finding.kind), subject_text(finding))),
                            escaped(printable(finding.summary) + "\n" + body_text(report, finding), "%\n"));
  }
  return commands;
}

}  // namespace warpdog
