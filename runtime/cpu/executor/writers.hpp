// Who wrote a word last, for reports. The hash tables are small, so a write may be forgotten, but it is never put down
// to the wrong writer.
#pragma once

#include <deque>

#include "block.hpp"

namespace warpdog::cpu {

struct Writer {
  const void* at = nullptr;
  const void* pc = nullptr;
  word when = 0;
  word launch = 0;  // zero for the host
  unsigned block = 0;
  unsigned short thread = 0;
  bool has_taken = false;  // it exchanged a value, as the taker of a lock does
  bool has_compared = false;
  word before = 0;  // with `has_taken`
};

class Writers {
 public:
  // The writes that follow are this thread's.
  void set_writer(const Thread& thread) {
    who_ = {thread.block->grid.id, thread.block->index, static_cast<unsigned short>(thread.index)};
  }

  // Ordinary writes are many, so they have a table of their own, where they cannot evict the volatile and atomic writes
  // of flags and locks. This runs without a Scheduler::Call, so it must not use the standard library: the linker may
  // pick the program's copy of an inline function, which has hooks in it.
  void note_ordinary(const void* at, const void* pc, word when) {
    const word index = slot(at);
    if (has_special_[index] && special_[index].at == at)
      special_[index] = writer_of({at, pc, when, who_});
    else
      ordinary_[index] = {at, pc, when, who_};
  }

  void note_special(const void* at, const void* pc, word when) {
    const word index = slot(at);
    if (ordinary_[index].at == at) ordinary_[index].at = nullptr;
    special_[index] = writer_of({at, pc, when, who_});
    has_special_[index] = true;
  }

  void note_taking(const Access& access, const Block& block) {
    Writer& writer = special_[slot(access.at)];
    writer.has_taken = true;
    writer.has_compared = access.compares;
    writer.before = access.seen;
    if (!block.shared.holds(access.at)) return;
    const void* own = as_seen_by(block, access.at);
    (special_[slot(own)] = writer).at = own;
  }

  // Shared memory has the same addresses in every block, so the takers of its locks are also kept under this one.
  static const void* as_seen_by(const Block& block, const void* at) {
    return reinterpret_cast<const void*>(
        layout::mix(layout::mix(block.grid.id, block.index), reinterpret_cast<word>(at)) | word{1} << 63);
  }

  void note_host(const void* at, std::size_t size, word when) {
    copies_.push_back({static_cast<const char*>(at), size, when});
    if (copies_.size() <= most_copies) return;
    forgotten_ = copies_.front().when;
    copies_.pop_front();
  }

  [[nodiscard]] std::optional<Writer> of(const void* at) const {
    const Writer last = special_[slot(at)].at == at ? special_[slot(at)] : writer_of(ordinary_[slot(at)]);
    // A slot that has been used since may have held a later write.
    const word known_from = std::max({special_[slot(at)].when, ordinary_[slot(at)].when, forgotten_});
    for (const Copy& copy : copies_)
      if (at >= copy.at && at < copy.at + copy.size && copy.when >= (last.at == at ? last.when : known_from))
        return Writer{at, nullptr, copy.when};
    return last.at == at && last.when > forgotten_ ? std::optional(last) : std::nullopt;
  }

 private:
  static constexpr word slots = 1 << 14, most_copies = 4096;

  struct Who {
    word launch;
    unsigned block;
    unsigned short thread;
  };

  struct Write {
    const void *at, *pc;
    word when;
    Who who;
  };

  struct Copy {
    const char* at;
    std::size_t size;
    word when;
  };

  // Neighbours get neighbouring slots, so that a small program touches few pages.
  static word slot(const void* at) {
    const auto address = reinterpret_cast<word>(at);
    return (address / 4 + layout::mix(0, address >> 16)) % slots;
  }

  static Writer writer_of(const Write& write) {
    return {write.at, write.pc, write.when, write.who.launch, write.who.block, write.who.thread};
  }

  // Never freed, like the scheduler.
  Writer* special_ = static_cast<Writer*>(std::calloc(slots, sizeof(Writer)));
  Write* ordinary_ = static_cast<Write*>(std::calloc(slots, sizeof(Write)));
  Who who_{};
  bool has_special_[slots] = {};  // small enough to stay in the cache
  std::deque<Copy> copies_;
  word forgotten_ = 0;
};

}  // namespace warpdog::cpu
