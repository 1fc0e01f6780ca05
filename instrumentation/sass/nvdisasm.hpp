// NVIDIA's disassembler, which may not be redistributed, and so is found where it is installed.
#pragma once

#include <variant>

#include "instrumentation/model/gap.hpp"
#include "instrumentation/sass/image.hpp"
#include "instrumentation/sass/listing.hpp"

namespace warpdog::sass {

// From PATH, the CUDA Toolkit, or the Python packages of the watched process or of warpdog, in this order.
std::string find_nvdisasm(pid_t watched = 0);

// The functions with these symbols, or why they cannot be listed.
std::variant<Listing, Gap> disassemble(const std::string& nvdisasm, Bytes image,
                                       const std::vector<std::size_t>& symbols);

// The same from their bytes alone, and so without lines. nvdisasm refuses some images that the driver has linked.
// `architecture` is such as 90.
std::variant<Listing, Gap> disassemble_bytes(const std::string& nvdisasm, Bytes image, Index architecture,
                                             const std::vector<Function>& functions);

}  // namespace warpdog::sass
