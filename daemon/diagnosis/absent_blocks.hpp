#pragma once

#include "instrumentation/model/snapshot.hpp"

namespace warpdog {

// A GPU shows only its resident blocks. This tells from the room left whether the others have exited or never started.
void infer_absent_blocks(DeviceView& view);

}  // namespace warpdog
