// Writes down what an inspection has seen.
#pragma once

#include <span>

#include "scheduler.hpp"

namespace warpdog::cpu {

layout::executor::launch entry_of(const Grid& grid);

// `grids` are those that may run. Returns whether some thread polls memory that the host, too, can write at any time.
bool dump_state(Scheduler& scheduler, std::span<const Grid* const> grids, layout::executor::state_dump& dump);

}  // namespace warpdog::cpu
