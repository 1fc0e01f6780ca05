#include "memory_digest.hpp"

#include <sys/auxv.h>

#include <string_view>

#include "allocations.hpp"

// The bounds of the executable's static variables, from the C runtime and the linker.
extern "C" char __data_start[], _end[];

namespace warpdog::cpu {
namespace {

// Of each allocation. Reading more would take seconds, and fault in pages that the program has never touched.
constexpr std::size_t most_hashed_bytes = std::size_t{64} << 20;

word hash_bytes(const void* at, std::size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(at), std::min(size, most_hashed_bytes)});
}

}  // namespace

MemoryDigest::MemoryDigest(Scheduler& scheduler) {
  Allocations::instance().for_each([&](const Allocation& allocation) {
    allocations_[allocation.number] = {hash_bytes(allocation.first, allocation.size), allocation.is_open_to_the_host()};
  });
  // __shared__ variables and threadIdx are static variables too, and must not depend on which thread ran last.
  scheduler.put_block_away();
  for (const Block& block : scheduler.resident()) {
    shared_ = layout::mix(shared_, block.shared.hash());
    block.shared.restore();
  }
  // In a static executable they include those of malloc, which change all the time.
  const bool is_linked_dynamically = getauxval(AT_BASE) != 0;
  if (is_linked_dynamically)
    statics_ = hash_bytes(__data_start, reinterpret_cast<word>(_end) - reinterpret_cast<word>(__data_start));
}

MemoryDigest::Change MemoryDigest::since(const MemoryDigest& earlier) const {
  Change change = shared_ != earlier.shared_     ? Change::by_a_kernel
                  : statics_ != earlier.statics_ ? Change::by_anybody
                                                 : Change::none;
  for (const auto& [number, now] : allocations_)
    if (const auto before = earlier.allocations_.find(number);
        before != earlier.allocations_.end() && before->second.hash != now.hash)
      change = std::max(change, now.is_open_to_the_host ? Change::by_anybody : Change::by_a_kernel);
  return change;
}

}  // namespace warpdog::cpu
