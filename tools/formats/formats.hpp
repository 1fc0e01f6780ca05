// Every form that a report can be written in.
#pragma once

#include <filesystem>
#include <span>

#include "daemon/report/report.hpp"

namespace warpdog {

struct Format {
  const char* name;
  const char* what;
  std::string (*write)(const Report&);
};

std::span<const Format> formats();
// It must be one of them.
const Format& format_named(std::string_view name);

// One page that needs no network.
std::string to_html(const Report& report);
// A test case for each finding, or one that passes.
std::string to_junit(const Report& report);
std::string to_sarif(const Report& report);
// The workflow commands with which GitHub Actions marks lines.
std::string to_github(const Report& report);

// Relative to $GITHUB_WORKSPACE, or else to the working directory, if the file is under that.
std::filesystem::path path_in_project(const Site& site);

}  // namespace warpdog
