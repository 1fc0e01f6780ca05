#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

constexpr int report_format = 1;
constexpr int deepest_nesting = 32;

std::string to_json(const Report& report);

// Needs only the fields that docs/reports.md marks as required. Throws std::runtime_error with what is wrong.
Report from_json(std::string_view text);

// A report that from_json accepts, laid out as to_json does, with any fields that this version does not know.
std::string tidy_json(std::string_view text);

}  // namespace warpdog
