#include "tools/formats/formats.hpp"

#include "daemon/report/json.hpp"
#include "instrumentation/system/environment.hpp"
#include "tools/formats/text.hpp"

namespace warpdog {

std::string write_as(Format format, const Report& report) {
  switch (format) {
    case Format::json: return to_json(report);
    case Format::html: return to_html(report);
    case Format::junit: return to_junit(report);
    case Format::sarif: return to_sarif(report);
    case Format::github: return to_github(report);
    case Format::text: break;
  }
  return to_text(report);
}

std::filesystem::path path_in_project(const Site& site) {
  std::error_code gone;
  std::filesystem::path root = environment("GITHUB_WORKSPACE");
  if (root.empty()) root = std::filesystem::current_path(gone);
  const std::filesystem::path path = std::filesystem::path(site.file).lexically_normal(),
                              inside = path.lexically_relative(root);
  return inside.empty() || *inside.begin() == ".." ? path : inside;
}

}  // namespace warpdog
