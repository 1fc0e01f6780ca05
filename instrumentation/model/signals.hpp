// The instructions of a launch that could end a wait: what they act on, and who can run them.
#pragma once

#include <map>
#include <set>

#include "instrumentation/model/site.hpp"

namespace warpdog {

// What a thread can wait for. Each has addresses of its own: a block barrier's is its number.
enum class Channel { global_word, shared_word, mbarrier, block_barrier, cluster_barrier };

// Addresses from `first` on, at equal steps. Of a global address only the low half is kept, which tells words apart
// unless they are a multiple of 4 GiB from each other.
struct Addresses {
  static constexpr Index open = 0;

  Index first = 0, stride = 0;
  Index count = 1;  // `open` for an array whose index is not known
  Index size = 1;   // of each, in bytes

  [[nodiscard]] bool is_one() const { return count == 1; }

  [[nodiscard]] bool has(Index address) const {
    const Index offset = address - first;
    if (is_one()) return offset < size;
    return offset < index_limit && offset % stride < size && (count == open || offset / stride < count);
  }

  auto operator<=>(const Addresses&) const = default;
};

struct Signal {
  enum class Effect { writes, updates, arrives, brings_bytes };

  Channel channel = Channel::global_word;
  Effect effect = Effect::writes;
  Addresses words;
  std::optional<Index> value;    // that it writes, if that is always the same
  bool reaches_cluster = false;  // it may act on another block's shared memory
  std::size_t location = 0;      // in Sample::locations
  Ranges blocks, threads;        // that can get to it, as far as their indices and the parameters tell
  bool is_doubtful = false;      // a plain store with an unknown index, which is mostly of data
  bool is_skipped = false;       // those are rather the ones whose indices lead them past it
  std::size_t ahead_of = 0;      // in Signals::approaches
};

// Only those that may act on something that is awaited.
struct Signals {
  std::vector<Signal> all;
  // The locations from which a thread can get to a signal. For a lock's release, it is without taking the lock first,
  // for a copy, without the arrival that announces it, and for a barrier, without passing that barrier elsewhere.
  std::vector<std::set<std::size_t>> approaches;
  std::map<std::size_t, Addresses> probes;     // what the code at a waiter's location may look at
  std::set<std::pair<Channel, Index>> arrays;  // where those start that the code indexes or is given
  std::set<Channel> incomplete;                // something else may signal there, at an address that is not known
};

}  // namespace warpdog
