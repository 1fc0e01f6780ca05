// Mbarriers and asynchronous copies. Inline PTX, libcu++ and cooperative groups are all made of these calls.
#pragma once

#include <cstddef>

#include <warpdog/cpu/clusters.hpp>

namespace warpdog::cpu {

// One step of an mbarrier. Its phase ends when no arrival and no byte is outstanding.
struct mbarrier_change {
  int arrivals = 0;
  int drops = 0;  // arrivals that later phases do not expect
  int bytes = 0;  // more to expect, or below zero for those that have come
};

// What an mbarrier held before a change.
using mbarrier_token = unsigned long long;
constexpr unsigned parity_in(mbarrier_token token) { return static_cast<unsigned>(token & 1); }
constexpr unsigned pending_in(mbarrier_token token) { return static_cast<unsigned>(token >> 1); }

// An mbarrier is 8 aligned bytes. Host threads may call these three too, for one that is not in shared memory.
void mbarrier_init(void* mbarrier, int count);
mbarrier_token mbarrier_update(void* mbarrier, mbarrier_change change);
// Whether the last phase of this parity has ended. If `may_sleep`, it waits for that for a while.
bool mbarrier_test(const void* mbarrier, unsigned parity, bool may_sleep);

[[gnu::always_inline]] inline void mbarrier_wait(const void* mbarrier, unsigned parity) {
  while (!mbarrier_test(mbarrier, parity, true)) continue;
}

// A thread's copies of the two kinds are committed and awaited apart.
enum class copy_kind { plain, bulk };

constexpr std::size_t bulk_alignment = 16;

struct async_copy {
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t bytes = 0;
  std::size_t zeros = 0;      // the last so many are cleared, and not read
  std::size_t alignment = 1;  // that both addresses and the size must have
  copy_kind kind = copy_kind::plain;
  void* mbarrier = nullptr;  // is told of the bytes when they land; such a copy is in no group
};

// It reads and writes when it lands, at a time that the schedule picks.
void copy_async(const async_copy& copy);
// The same, but the value is read now.
void store_async(void* to, const void* value, std::size_t bytes, void* mbarrier);
void commit_copies(copy_kind kind);
void wait_for_copies(copy_kind kind, unsigned pending_groups);
// Arrives once the thread's plain copies have landed. Unless that arrival `is_expected`, the phase now needs one more.
void arrive_after_copies(void* mbarrier, bool is_expected);

// The same copy into each block of the cluster whose rank is in the mask.
[[gnu::always_inline]] inline void multicast(async_copy copy, unsigned ranks) {
  for (unsigned rank = 0; ranks >> rank != 0; ++rank) {
    if ((ranks >> rank & 1) == 0) continue;
    copy.to = in_rank(copy.to, rank);
    copy.mbarrier = in_rank(copy.mbarrier, rank);
    copy_async(copy);
  }
}

}  // namespace warpdog::cpu
