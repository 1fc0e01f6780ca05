// NVIDIA's disassembler, which may not be redistributed, and so is found where it is installed.
#pragma once

#include <variant>

#include "instrumentation/model/gap.hpp"
#include "instrumentation/sass/image.hpp"
#include "instrumentation/sass/listing.hpp"

namespace warpdog::sass {

// The one in the CUDA Toolkit, unless PATH has one.
std::string find_nvdisasm();

// The functions with these symbols, or why they cannot be listed.
std::variant<Listing, Gap> disassemble(const std::string& nvdisasm, Bytes image,
                                       const std::vector<std::size_t>& symbols);

}  // namespace warpdog::sass
