// Puts a cause into words.
#pragma once

#include "daemon/diagnosis/causes.hpp"

namespace warpdog {

Finding explain(const Snapshot& snapshot, const Cause& cause, bool proven);

}  // namespace warpdog
