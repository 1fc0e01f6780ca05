#pragma once

#include "daemon/report/names.hpp"
#include "daemon/report/wording/phrases.hpp"

namespace warpdog {

enum class Colour { off, on };

// On for a terminal, unless NO_COLOR or TERM says otherwise.
Colour colour_for(int descriptor);

// For people: the verdict first. Whatever the report holds, this has no control characters but line ends and colours.
std::string to_text(const Report& report, Colour colour = Colour::off);

// "deadlock in sum<<<16, 128>>>: block 5 returned without ..."
std::string headline(const ReportedFinding& finding);
// What a finding says below its headline.
std::string body_text(const Report& report, const ReportedFinding& finding);

}  // namespace warpdog
