// Every form that a report can be written in.
#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

enum class Format { text, json, html, junit, sarif, github };

constexpr auto format_names = std::to_array<Named<Format>>({{Format::text, "text"},
                                                            {Format::json, "json"},
                                                            {Format::html, "html"},
                                                            {Format::junit, "junit"},
                                                            {Format::sarif, "sarif"},
                                                            {Format::github, "github"}});

std::string write_as(Format format, const Report& report);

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
