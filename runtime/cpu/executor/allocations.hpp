// Device and pinned memory, both of which are on the host's heap.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace warpdog::cpu {

struct Allocation {
  const char* first;
  std::size_t size;
  unsigned number;  // counted from 1
  bool is_open_to_the_host;
  void* block;
};

class Allocations {
 public:
  static Allocations& instance() {
    // Never destroyed: kernels may run until the process ends.
    static auto* const only = new Allocations;
    return *only;
  }

  // All zeros, so that a run does not depend on what the heap held. Null if there is no room.
  void* allocate(std::size_t size, bool is_open_to_the_host) {
    constexpr std::size_t alignment = 256;  // bytes, as cudaMalloc promises
    std::size_t room = size + alignment;
    void* const block = room > size ? std::calloc(room, 1) : nullptr;
    void* first = block;
    if (block == nullptr) return nullptr;
    std::align(alignment, size, first, room);
    const std::lock_guard guard(lock_);
    by_address_[first] = {static_cast<const char*>(first), size, ++count_, is_open_to_the_host, block};
    return first;
  }

  // False if it is not the start of an allocation.
  bool free(const void* first) {
    const std::lock_guard guard(lock_);
    const auto entry = by_address_.extract(first);
    if (entry) std::free(entry.mapped().block);
    return !entry.empty();
  }

  std::optional<Allocation> around(const void* at) {
    const std::lock_guard guard(lock_);
    const auto after = by_address_.upper_bound(at);
    if (after == by_address_.begin()) return std::nullopt;
    const Allocation& allocation = std::prev(after)->second;
    return at < allocation.first + allocation.size ? std::optional(allocation) : std::nullopt;
  }

  template <class Visit>
  void for_each(Visit visit) {
    const std::lock_guard guard(lock_);
    for (const auto& [first, allocation] : by_address_) visit(allocation);
  }

 private:
  std::mutex lock_;
  std::map<const void*, Allocation> by_address_;
  unsigned count_ = 0;
};

}  // namespace warpdog::cpu
