// Finds the signals for what a GPU's threads wait for, and who can run each.
#pragma once

#include "instrumentation/dump/threads.hpp"

namespace warpdog::dump {

// A launch, while its sample is being made.
struct Reading {
  Reading(const Grid& its_grid, const Program& its_program)
      : grid(its_grid), program(its_program), code(its_grid, its_program) {}

  const Grid& grid;
  const Program& program;
  Code code;
  Sample sample;
};

// Fills in the `signals` of the launches of one GPU, which may wait for each other.
void find_signals(std::vector<Reading>& launches);

}  // namespace warpdog::dump
