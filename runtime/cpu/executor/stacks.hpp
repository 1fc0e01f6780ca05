#pragma once

#include <sys/mman.h>

#include <boost/context/stack_context.hpp>
#include <cstddef>
#include <new>
#include <vector>

namespace warpdog::cpu {

// Thread stacks, reused as blocks come and go, so that memory follows the resident threads and not the grid.
class Stacks {
 public:
  static constexpr std::size_t size = std::size_t{260} * 1024;

  // The allocator that Boost.Context keeps with each fiber.
  struct Allocator {
    Stacks* pool;

    [[nodiscard]] boost::context::stack_context allocate() const { return pool->take(); }
    void deallocate(boost::context::stack_context& stack) const { pool->free_.push_back(stack); }
  };

 private:
  static constexpr std::size_t page = 4096;
  // Each guard page costs two of the 65,530 mappings that Linux allows a process.
  static constexpr std::size_t most_guarded = 16'384;

  boost::context::stack_context take() {
    if (free_.empty()) grow();
    const boost::context::stack_context stack = free_.back();
    free_.pop_back();
    return stack;
  }

  void grow() {
    void* memory =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    if (made_ < most_guarded) mprotect(memory, page, PROT_NONE);
    // Tops at different offsets in their pages do not compete for the same cache sets.
    constexpr std::size_t offsets = 8, offset_bytes = 256;
    const std::size_t stagger = made_++ % offsets * offset_bytes;
    boost::context::stack_context stack;
    stack.size = size - page - stagger;
    stack.sp = static_cast<char*>(memory) + size - stagger;
    free_.push_back(stack);
  }

  std::vector<boost::context::stack_context> free_;
  std::size_t made_ = 0;
};

}  // namespace warpdog::cpu
