#pragma once

#include "instrumentation/model/snapshot.hpp"

namespace warpdog {

// A number of SMs, or a name such as T4 or "RTX 4090". Throws std::runtime_error, with the names that it knows.
Device gpu_named(const std::string& name);

}  // namespace warpdog
