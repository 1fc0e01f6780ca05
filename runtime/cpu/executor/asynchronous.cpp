// Mbarriers and asynchronous copies, as kernel code calls them.
#include <warpdog/cpu/asynchronous.hpp>

#include <cstring>

#include "mbarrier.hpp"
#include "scheduler.hpp"

namespace warpdog::cpu {
namespace {

word load(const void* mbarrier) { return __atomic_load_n(static_cast<const word*>(mbarrier), __ATOMIC_SEQ_CST); }

// Returns what it held before. Host threads may use one that is not in shared memory.
Mbarrier make_change(void* mbarrier, const mbarrier_change& change) {
  word bits = load(mbarrier);
  while (!__atomic_compare_exchange_n(static_cast<word*>(mbarrier), &bits, Mbarrier::from(bits).after(change).bits(),
                                      true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
    continue;
  return Mbarrier::from(bits);
}

Mbarrier make_change(Scheduler& scheduler, Target mbarrier, const mbarrier_change& change) {
  const Mbarrier before = make_change(scheduler.bytes_of(mbarrier), change);
  if (mbarrier.block != nullptr && before.after(change).parity != before.parity) {
    mbarrier.block->arrivals.end_phase({.mbarrier = mbarrier.at});
    scheduler.wake_sleepers_at(*mbarrier.block, mbarrier.at);
  }
  return before;
}

Target mbarrier_at(const Call& call, const void* pointer) {
  if (reinterpret_cast<word>(pointer) % sizeof(word) != 0)
    call.fail(cudaErrorMisalignedAddress, "uses an mbarrier that is not aligned to 8 bytes");
  return call.target_of(pointer, sizeof(word));
}

void note_arrival(const Call& call, Target mbarrier, bool brings_bytes) {
  if (mbarrier.block != nullptr)
    mbarrier.block->arrivals.note({.mbarrier = mbarrier.at}, {call.thread.block->index, brings_bytes},
                                  call.thread.index, call.place());
}

CopyGroups& groups_of(Thread& thread) {
  if (!thread.copies) thread.copies = std::make_unique<CopyGroups>();
  return *thread.copies;
}

// `write` gets the bytes of the destination, when the copy lands.
template <class Write>
void issue(const Call& call, const async_copy& copy, const Block* source, Write write) {
  Scheduler& scheduler = call.scheduler;
  const Target to = call.target_of(copy.to, copy.bytes);
  const Target mbarrier = copy.mbarrier != nullptr ? mbarrier_at(call, copy.mbarrier) : Target{};
  if (copy.mbarrier != nullptr) note_arrival(call, mbarrier, true);
  const word when = scheduler.clock() + scheduler.copy_latency();
  if (copy.mbarrier == nullptr) groups_of(call.thread).add(copy.kind, when);
  call.defer(when, {call.thread.block, source, to.block, mbarrier.block},
             [&scheduler, to, mbarrier, write, bytes = static_cast<int>(copy.bytes)] {
               write(scheduler.bytes_of(to));
               if (mbarrier.at != nullptr) make_change(scheduler, mbarrier, {.bytes = -bytes});
             });
}

// So that a bad address faults in the thread that has given it.
void touch(const void* first, std::size_t size) {
  if (size == 0) return;
  static_cast<void>(*static_cast<const volatile char*>(first));
  static_cast<void>(static_cast<const volatile char*>(first)[size - 1]);
}

}  // namespace

void mbarrier_init(void* mbarrier, int count) {
  if (is_in_kernel()) {
    const Call call;
    call.before_access();
    call.note_write(mbarrier, sizeof(word));
    if (const Target target = mbarrier_at(call, mbarrier); target.block != nullptr)
      target.block->arrivals.forget({.mbarrier = target.at});
  }
  __atomic_store_n(static_cast<word*>(mbarrier), Mbarrier{count, count}.bits(), __ATOMIC_SEQ_CST);
}

mbarrier_token mbarrier_update(void* mbarrier, mbarrier_change change) {
  const auto token_of = [](const Mbarrier& before) { return static_cast<word>(before.pending) << 1 | before.parity; };
  if (!is_in_kernel()) return token_of(make_change(mbarrier, change));
  const Call call;
  call.before_access();
  const Target target = mbarrier_at(call, mbarrier);
  call.note_write(mbarrier, sizeof(word));
  if (change.arrivals > 0) note_arrival(call, target, false);
  return token_of(make_change(call.scheduler, target, change));
}

bool mbarrier_test(const void* mbarrier, unsigned parity, bool may_sleep) {
  const auto has_ended = [&] { return Mbarrier::from(load(mbarrier)).parity != parity % 2; };
  if (!is_in_kernel()) return has_ended();
  const Call call;
  call.before_access();
  const bool is_own = mbarrier_at(call, mbarrier).block == call.thread.block;
  const bool sleeps = !has_ended() && may_sleep && is_own && call.scheduler.inspection() == nullptr;
  if (sleeps) call.sleep_at(mbarrier);
  if (has_ended()) {
    if (is_own) call.thread.block->arrivals.note_passed_wait({.mbarrier = mbarrier}, call.thread.index);
    return true;
  }
  call.note_read({.at = mbarrier, .pc = call.pc, .seen = parity % 2, .tests_mbarrier = is_own});
  if (sleeps) call.thread.is_spinning = false;
  return false;
}

void copy_async(const async_copy& copy) {
  const Call call;
  call.before_access();
  if ((reinterpret_cast<word>(copy.to) | reinterpret_cast<word>(copy.from) | copy.bytes) % copy.alignment != 0)
    call.fail(cudaErrorMisalignedAddress,
              "issues a copy whose addresses or size are no multiple of " + std::to_string(copy.alignment));
  const std::size_t zeros = std::min(copy.zeros, copy.bytes), read = copy.bytes - zeros;
  const Target from = call.target_of(copy.from, read);
  touch(copy.from, read);
  touch(copy.to, copy.bytes);
  issue(call, copy, from.block, [&scheduler = call.scheduler, from, read, zeros](std::byte* to) {
    if (read != 0) std::memmove(to, scheduler.bytes_of(from), read);
    std::memset(to + read, 0, zeros);
  });
}

void store_async(void* to, const void* value, std::size_t bytes, void* mbarrier) {
  const Call call;
  call.before_access();
  issue(call, {.to = to, .bytes = bytes, .mbarrier = mbarrier}, nullptr,
        [kept = std::string(static_cast<const char*>(value), bytes)](std::byte* into) {
          std::memcpy(into, kept.data(), kept.size());
        });
}

void commit_copies(copy_kind kind) {
  const Call call;
  groups_of(call.thread).commit(kind, call.scheduler.clock());
}

void wait_for_copies(copy_kind kind, unsigned pending_groups) {
  const Call call;
  call.sleep_until(groups_of(call.thread).end_of_groups(kind, pending_groups));
}

void arrive_after_copies(void* mbarrier, bool is_expected) {
  const Call call;
  call.before_access();
  const Target target = mbarrier_at(call, mbarrier);
  Scheduler& scheduler = call.scheduler;
  if (is_expected)
    note_arrival(call, target, false);
  else
    make_change(scheduler, target, {.arrivals = -1});
  call.defer(groups_of(call.thread).end_of_all(copy_kind::plain), {call.thread.block, target.block},
             [&scheduler, target] { make_change(scheduler, target, {.arrivals = 1}); });
}

}  // namespace warpdog::cpu
