// The groups into which a thread commits its asynchronous copies. When a copy will land is settled as it is issued, so
// a wait for some groups is a sleep until that time.
#pragma once

#include <algorithm>
#include <array>
#include <deque>

#include <warpdog/cpu/asynchronous.hpp>

#include "random.hpp"

namespace warpdog::cpu {

class CopyGroups {
 public:
  void add(copy_kind kind, word lands) { of(kind).landed = std::max(of(kind).landed, lands); }

  void commit(copy_kind kind, word now) {
    std::deque<word>& committed = of(kind).committed;
    while (!committed.empty() && committed.front() <= now) committed.pop_front();
    committed.push_back(of(kind).landed);
  }

  // When all groups but the last `pending` will have landed.
  [[nodiscard]] word end_of_groups(copy_kind kind, std::size_t pending) {
    const std::deque<word>& committed = of(kind).committed;
    return committed.size() > pending ? committed[committed.size() - pending - 1] : 0;
  }

  // The same for all copies so far, committed or not.
  [[nodiscard]] word end_of_all(copy_kind kind) { return of(kind).landed; }

 private:
  // Each time is that by which all copies up to that point will have landed.
  struct Sequence {
    word landed = 0;
    std::deque<word> committed;
  };

  Sequence& of(copy_kind kind) { return sequences_[static_cast<std::size_t>(kind)]; }

  std::array<Sequence, 2> sequences_;
};

}  // namespace warpdog::cpu
