// The names of the kernels that have been launched. It is not thread-safe.
#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "instrumentation/launches/driver.hpp"

namespace warpdog::launches {

class KernelNames {
 public:
  // Null stands for a graph. The name lives as long as this object.
  const std::string* of(Handle function, const Driver& driver) {
    Recent& recent = recent_[place_of(function)];
    if (recent.function != function || recent.name == nullptr) [[unlikely]]
      recent = {function, look_up(function, driver)};
    return recent.name;
  }

  // After an unload, a handle may come back for another kernel.
  void forget_handles() {
    recent_ = {};
    by_function_.clear();
  }

 private:
  struct Recent {
    Handle function;
    const std::string* name;
  };
  static constexpr int place_bits = 7;

  static std::size_t place_of(Handle function) {
    constexpr word golden_ratio = 0x9E3779B97F4A7C15;
    return reinterpret_cast<word>(function) * golden_ratio >> (64 - place_bits);
  }

  [[gnu::noinline]] const std::string* look_up(Handle function, const Driver& driver) {
    const std::string*& known = by_function_[function];
    if (known != nullptr) return known;
    const char* name = function == nullptr ? "a CUDA graph" : "";
    if (function != nullptr && driver.function_name(&name, function) != success &&
        driver.kernel_name(&name, function) != success)
      name = "";
    return known = &*names_.emplace(name).first;
  }

  // A look into the map misses the cache three times, and one into this table once.
  std::array<Recent, 1 << place_bits> recent_{};
  std::unordered_map<Handle, const std::string*> by_function_;
  std::set<std::string> names_;
};

}  // namespace warpdog::launches
