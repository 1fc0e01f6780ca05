// A __shared__ variable is a static one, with one address for all blocks, as on a GPU. Its contents are swapped
// whenever another block gets to run.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "machine.hpp"

namespace warpdog::cpu {

class SharedMemory {
 public:
  struct Variable {
    std::byte* at;
    std::size_t size;
  };

  // Makes the variable part of this block's shared memory. The block must be the one that is running.
  void add(const volatile void* variable, std::size_t bytes);
  // The same for any block that is not running, or has the variable already.
  void reserve(Variable variable);
  // Variables at namespace scope belong to every block.
  static void add_to_all(const volatile void* variable, std::size_t bytes);
  static std::byte* dynamic_base();

  explicit SharedMemory(std::size_t dynamic_bytes);
  [[nodiscard]] bool holds(const void* at) const;
  // These three also take the address just past a variable's end.
  [[nodiscard]] std::optional<Variable> variable_around(const void* at) const;
  // Where a byte is kept while another block runs.
  [[nodiscard]] std::byte* saved(const void* at);
  // The other way round. Null if it is not in the saved contents.
  [[nodiscard]] std::byte* original_of(const void* saved_at) const;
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
  [[nodiscard]] bool has(const std::byte* variable) const;

  std::vector<Region> regions_;
};

}  // namespace warpdog::cpu
