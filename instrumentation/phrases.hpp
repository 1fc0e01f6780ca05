// The words for things that evidence, findings and output formats all name.
#pragma once

#include "instrumentation/snapshot.hpp"

namespace warpdog {

// "block 5", "blocks 0-3, 8" or, in a grid of more dimensions, "blocks (0,1)-(3,2)". A long list is cut short.
std::string indices_text(std::string_view noun, const Ranges& indices, Extent shape = {});
// "sum.cu:7"
std::string site_text(const Site& site);
// "38 ms" or "2.5 s"
std::string duration_text(Duration time);
// A function's name without its return type, anonymous namespaces and parameters.
std::string short_name(std::string function);
// With control characters and invalid UTF-8 escaped, so that it stays text on a terminal.
std::string printable(std::string_view text);

}  // namespace warpdog
