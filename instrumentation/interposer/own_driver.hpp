// The driver that the program would have loaded without the interposer.
#pragma once

#include <string>

namespace warpdog::interposer {

// For dlsym. The first call must come while the interposer is being loaded, since it looks at who is loading it.
void* own_driver();

// Where a loaded library lies, with links followed. `inside` is an address in it.
std::string file_holding(const void* inside);

}  // namespace warpdog::interposer
