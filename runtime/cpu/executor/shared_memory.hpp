// A __shared__ variable is a static one, with one address for all blocks, as on a GPU. Its contents are swapped
// whenever another block gets to run.
#pragma once

#include <cstddef>
#include <vector>

#include "machine.hpp"

namespace warpdog::cpu {

class SharedMemory {
 public:
  // Makes the variable part of this block's shared memory. The block must be the one that is running.
  void add(const volatile void* variable, std::size_t bytes);
  // Variables at namespace scope belong to every block.
  static void add_to_all(const volatile void* variable, std::size_t bytes);
  static std::byte* dynamic_base();

  explicit SharedMemory(std::size_t dynamic_bytes);
  [[nodiscard]] bool holds(const void* at) const;
  void save();
  void restore() const;
  // Of the contents as they were last saved.
  [[nodiscard]] std::size_t hash() const;

 private:
  struct Region {
    std::byte* at;
    std::vector<std::byte> contents;
  };

  static std::vector<Region>& common();

  std::vector<Region> regions_;
};

}  // namespace warpdog::cpu
