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
  // Ordinary writes are many, so they have a table of their own, where they cannot evict the volatile and atomic writes
  // of flags and locks. This runs without a Scheduler::Call, so it must not use the standard library: the linker may
  // pick the program's copy of an inline function, which has hooks in it.
  void note(const Thread& thread, const void* at, const void* pc, word when, bool is_ordinary) {
    const word index = slot(at);
    const bool is_special = !is_ordinary || special_[index].at == at;
    if (!is_ordinary && ordinary_[index].at == at) ordinary_[index].at = nullptr;
    (is_special ? special_ : ordinary_)[index] = {
        at, pc, when, thread.block->grid.id, thread.block->index, static_cast<unsigned short>(thread.index)};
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
    const Writer& last = (special_[slot(at)].at == at ? special_ : ordinary_)[slot(at)];
    // A slot that has been used since may have held a later write.
    const word known_from = std::max({special_[slot(at)].when, ordinary_[slot(at)].when, forgotten_});
    for (const Copy& copy : copies_)
      if (at >= copy.at && at < copy.at + copy.size && copy.when >= (last.at == at ? last.when : known_from))
        return Writer{at, nullptr, copy.when};
    return last.at == at && last.when > forgotten_ ? std::optional(last) : std::nullopt;
  }

 private:
  static constexpr word slots = 1 << 14, most_copies = 4096;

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

  static Writer* zeroed() { return static_cast<Writer*>(std::calloc(slots, sizeof(Writer))); }

  Writer *special_ = zeroed(), *ordinary_ = zeroed();  // never freed, like the scheduler
  std::deque<Copy> copies_;
  word forgotten_ = 0;
};

}  // namespace warpdog::cpu
