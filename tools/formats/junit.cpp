#include <fmt/core.h>

#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "tools/formats/formats.hpp"
#include "tools/formats/text.hpp"

namespace warpdog {

std::string to_junit(const Report& report) {
  boost::property_tree::ptree document;
  auto& suite = document.add_child("testsuites.testsuite", {});
  // XML has no way to write control characters.
  const auto set = [](boost::property_tree::ptree& element, const std::string& attribute, const auto& value) {
    element.put("<xmlattr>." + attribute, printable(fmt::format("{}", value)));
  };
  const auto add_case = [&](const std::string& name, double seconds) -> auto& {
    auto& test = suite.add_child("testcase", {});
    set(test, "classname", "warpdog");
    set(test, "name", name);
    set(test, "time", seconds);
    return test;
  };
  // A run that was killed in a stall has failed, whatever warpdog would have made of it.
  const auto fails = [](const ReportedFinding& finding) {
    return !finding.is_warning() || finding.action == Action::interrupted;
  };

  const int other_failures = is_plain_failure(report) ? 1 : 0;
  set(suite, "name", "warpdog");
  set(suite, "tests", std::max<std::size_t>(report.findings.size() + other_failures, 1));
  set(suite, "failures", std::ranges::count_if(report.findings, fails) + other_failures);
  set(suite, "errors", 0);
  if (other_failures != 0)
    set(add_case("every schedule", 0).put("failure", to_text(report)), "message", "it fails under a schedule");
  else if (report.findings.empty())
    add_case("no hang", 0);
  for (const ReportedFinding& finding : report.findings) {
    auto& test = add_case(fmt::format("{} in {}{}", name_of(finding.kind), subject_text(finding),
                                      finding.site == Site{} ? "" : " at " + site_text(finding.site)),
                          finding.diagnosed_ms / 1000.0);
    if (finding.site.line != 0) {
      set(test, "file", path_in_project(finding.site).string());
      set(test, "line", finding.site.line);
    }
    auto& detail = test.put(fails(finding) ? "failure" : "system-err",
                            printable(headline(finding)) + "\n\n" + body_text(report, finding));
    if (!fails(finding)) continue;
    set(detail, "type", name_of(finding.kind));
    set(detail, "message", finding.summary);
  }
  if (!report.replay.empty() || !report.notes.empty() || report.processes.size() > 1)
    suite.put("system-out", to_text(report));
  std::ostringstream text;
  write_xml(text, document);
  return text.str() + "\n";
}

}  // namespace warpdog
