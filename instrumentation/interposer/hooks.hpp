// The driver calls that the interposer looks at. Each reaches the driver as the program has made it.
#pragma once

#include <string_view>

#include "instrumentation/interposer/driver.hpp"

namespace warpdog::interposer {

// Every call that is hooked takes only integers, pointers and a 64-byte handle, with at most eight words of them on the
// stack, so one signature passes them all on.
using Word = std::uintptr_t;
using Function = Result (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

// What the program is to call for one of the driver's exported names: `real` itself, unless it is hooked.
Function hooked(std::string_view symbol, Function real);

}  // namespace warpdog::interposer
