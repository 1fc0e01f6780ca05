#include "tools/formats/formats.hpp"

#include "daemon/report/json.hpp"
#include "instrumentation/environment.hpp"
#include "tools/formats/text.hpp"

namespace warpdog {

std::span<const Format> formats() {
  static constexpr std::array all = {Format{"text", "text", [](const Report& report) { return to_text(report); }},
                                     Format{"json", "JSON", to_json},
                                     Format{"html", "a web page", to_html},
                                     Format{"junit", "JUnit XML", to_junit},
                                     Format{"sarif", "SARIF 2.1.0", to_sarif},
                                     Format{"github", "annotations for GitHub Actions", to_github}};
  return all;
}

const Format& format_named(std::string_view name) { return *std::ranges::find(formats(), name, &Format::name); }

std::filesystem::path path_in_project(const Site& site) {
  std::error_code gone;
  std::filesystem::path root = environment("GITHUB_WORKSPACE");
  if (root.empty()) root = std::filesystem::current_path(gone);
  const std::filesystem::path path = std::filesystem::path(site.file).lexically_normal(),
                              inside = path.lexically_relative(root);
  return inside.empty() || *inside.begin() == ".." ? path : inside;
}

}  // namespace warpdog
