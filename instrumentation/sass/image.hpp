// A module's code, as the ELF image that the driver has loaded.
#pragma once

#include <cstring>
#include <span>

#include "instrumentation/model/sample.hpp"

namespace warpdog::sass {

using Bytes = std::span<const char>;

// Nothing if it lies past the end.
template <class T>
std::optional<T> read(Bytes bytes, std::uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

struct Function {
  std::string name;  // mangled
  Address start = 0, size = 0;
  std::size_t symbol = 0;
  std::size_t section = 0;
};

// A __device__ or __constant__ variable.
struct Variable {
  std::string name;  // mangled
  Address start = 0, size = 0;
};

// Empty if the image is damaged.
std::vector<Function> functions_in(Bytes image);

std::vector<Variable> variables_in(Bytes image);

// The machine code of a function, as a part of the image.
Bytes code_of(Bytes image, const Function& function);
// The bytes of each of a kernel's parameters, counted from the first. Empty if the image does not say.
std::vector<Interval> parameters_of(Bytes image, const Function& kernel);

// The outermost function that holds an address, or null.
const Function* function_at(const std::vector<Function>& functions, Address address);

}  // namespace warpdog::sass
