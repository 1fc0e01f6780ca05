#pragma once

#include "instrumentation/dump/programs.hpp"

namespace warpdog::dump {

// Adds what is known of the words that the sample's threads poll: their names, their memory and their values. Its
// blocks are the grid's resident ones.
void describe_words(const Grid& grid, const Program& program, Sample& sample);

// Null if the address is in none.
const sass::Variable* variable_at(const Program& program, Address address);

}  // namespace warpdog::dump
