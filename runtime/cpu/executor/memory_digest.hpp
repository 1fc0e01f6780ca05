// Hashes of the memory that kernels can reach, as a check on the hooks. GCC puts no hook on a struct that a call
// returns straight into memory, and libraries have none, so a kernel may make progress that an inspection does not see.
#pragma once

#include <map>

#include "scheduler.hpp"

namespace warpdog::cpu {

class MemoryDigest {
 public:
  enum class Change {
    none,
    by_anybody,  // in pinned memory or static variables, which the host may have written
    by_a_kernel,
  };

  // No thread may be running.
  explicit MemoryDigest(Scheduler& scheduler);

  [[nodiscard]] Change since(const MemoryDigest& earlier) const;

 private:
  struct Entry {
    word hash;
    bool is_open_to_the_host;
  };

  std::map<unsigned, Entry> allocations_;  // by number
  word shared_ = 0, statics_ = 0;
};

}  // namespace warpdog::cpu
