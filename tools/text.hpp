#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

// For people: the verdict first. Whatever the report holds, this has no control characters but line ends.
std::string to_text(const Report& report);

}  // namespace warpdog
