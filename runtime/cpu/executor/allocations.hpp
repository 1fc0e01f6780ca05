// Device and pinned memory, both of which are the host's.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace warpdog::cpu {

enum class MemoryKind { device, pinned, managed };

struct Allocation {
  const char* first;
  std::size_t size;
  unsigned number;  // counted from 1
  MemoryKind kind;
  void* block;
  std::size_t mapped;  // the size of `block`, with its guard; zero if it is on the heap

  [[nodiscard]] bool is_open_to_the_host() const { return kind != MemoryKind::device; }
};

class Allocations {
 public:
  static Allocations& instance() {
    // Never destroyed: kernels may run until the process ends.
    static auto* const only = new Allocations;
    return *only;
  }

  // All zeros, so that a run does not depend on what the heap held. Null if there is no room.
  void* allocate(std::size_t size, MemoryKind kind) {
    constexpr std::size_t alignment = 256;  // bytes, as cudaMalloc promises
    if (size > PTRDIFF_MAX) return nullptr;
    const std::lock_guard guard(lock_);
    std::size_t room = size + alignment;
    void* const guarded = by_address_.size() < most_guarded ? map_guarded(size) : nullptr;
    void* const block = guarded != nullptr ? guarded : std::calloc(room, 1);
    const std::size_t mapped = guarded != nullptr ? usable_for(size) + guard_bytes : 0;
    void* first = block;
    if (block == nullptr) return nullptr;
    std::align(alignment, size, first, room);
    by_address_[first] = {static_cast<const char*>(first), size, ++count_, kind, block, mapped};
    return first;
  }

  // False if it is not the start of an allocation.
  bool free(const void* first) {
    const std::lock_guard guard(lock_);
    const auto entry = by_address_.extract(first);
    if (!entry) return false;
    if (const Allocation& freed = entry.mapped(); freed.mapped != 0)
      munmap(freed.block, freed.mapped);
    else
      std::free(freed.block);
    return true;
  }

  // The allocation in whose guard this address is.
  std::optional<Allocation> overrun_by(const void* at) {
    const std::lock_guard guard(lock_);
    for (const auto& [first, allocation] : by_address_)
      if (at >= first && at < allocation.first + allocation.mapped) return allocation;
    return std::nullopt;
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
  // An overrun faults in the guard, as it would on a GPU, and does not corrupt the heap. One of a few bytes faults on
  // neither. Each guard costs two of the 65,530 mappings that Linux allows a process.
  static constexpr std::size_t granule = std::size_t{64} << 10, guard_bytes = std::size_t{16} << 20,
                               most_guarded = 4096;

  static std::size_t usable_for(std::size_t size) { return (size / granule + 2) * granule; }

  static void* map_guarded(std::size_t size) {
    void* block = mmap(nullptr, usable_for(size) + guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return nullptr;
    if (mprotect(block, usable_for(size), PROT_READ | PROT_WRITE) == 0) return block;
    munmap(block, usable_for(size) + guard_bytes);
    return nullptr;
  }

  std::mutex lock_;
  std::map<const void*, Allocation> by_address_;
  unsigned count_ = 0;
};

}  // namespace warpdog::cpu
