// What each thread of a launch is doing at one instant, whatever took the sample.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <map>

#include "instrumentation/model/signals.hpp"
#include "instrumentation/model/threads.hpp"

namespace warpdog {

using Address = std::uint64_t;
using Duration = std::chrono::nanoseconds;

enum class ThreadActivity {
  computing,
  polling,         // a word of global memory
  locking,         // the same, with an exchange or a compare-and-swap
  polling_shared,  // a word of shared memory, in either way
  watched_wait,    // in one of warpdog's primitives
  mbarrier,
  setmaxnreg,
  block_barrier,
  cluster_barrier,
  warp_sync,
};

constexpr bool polls_global_memory(ThreadActivity activity) {
  return activity == ThreadActivity::polling || activity == ThreadActivity::locking;
}

constexpr bool polls_a_word(ThreadActivity activity) {
  return polls_global_memory(activity) || activity == ThreadActivity::polling_shared;
}

// Whether the hardware holds the thread, as opposed to its going round a loop.
constexpr bool is_at_a_barrier(ThreadActivity activity) {
  return activity == ThreadActivity::block_barrier || activity == ThreadActivity::cluster_barrier ||
         activity == ThreadActivity::warp_sync;
}

struct LastWrite {
  std::optional<Actor> writer;  // none if it was the host
  Site site;
  bool took_a_lock = false;
  bool is_recent = false;  // it was made after the launch that polls the word had begun
};

enum class Memory { shared, device, pinned, peer };

// What is known of a polled word, beyond what its pollers hold of it.
struct PolledWord {
  std::string name;
  std::optional<LastWrite> last_write;
  std::optional<Memory> memory;
  std::optional<Index> value;  // as read from memory
};

enum class Comparison { equal, not_equal, below, at_most, above, at_least };

constexpr bool holds(std::int64_t left, Comparison how, std::int64_t right) {
  switch (how) {
    case Comparison::equal: return left == right;
    case Comparison::not_equal: return left != right;
    case Comparison::below: return left < right;
    case Comparison::at_most: return left <= right;
    case Comparison::above: return left > right;
    case Comparison::at_least: break;
  }
  return left >= right;
}

struct Mbarrier {
  Index expected = 0, pending = 0;  // arrivals: in each phase, and still to come in this one
  Index bytes = 0;                  // still to come
  Index parity = 0;                 // of the phase that is under way

  bool operator==(const Mbarrier&) const = default;
};

// Values that are not known are left out.
struct ThreadState {
  ThreadActivity activity = ThreadActivity::computing;
  std::size_t location = 0;        // in Sample::locations
  std::optional<Address> address;  // of the word or mbarrier; or a block barrier's number
  std::optional<Index> seen;
  // What a word is compared with; a block barrier's count; a warp barrier's mask; or the parity of the phase that is to
  // end.
  std::optional<Index> wanted;
  std::optional<Index> written;         // what an attempt at a lock puts there
  std::optional<Comparison> ends_when;  // of the word with `wanted`
  std::optional<Mbarrier> mbarrier;
  std::optional<std::size_t> word;      // in Sample::words
  bool is_cached = false;               // the poll reads through its SM's cache, which other SMs do not update
  bool awaits_other_words = false;      // its loop has further ways out
  bool is_grid_sync = false;            // of cooperative groups
  bool has_diverged = false;            // its __syncthreads() is held, since others have come to it from another line
  bool has_arrived_in_cluster = false;  // the cluster's barrier has counted it, though it may not wait there yet
  bool may_be_behind = false;  // a phase of its mbarrier has ended unseen by it, and may be the one that it wants

  bool operator==(const ThreadState&) const = default;
};

// Whether a poll would end on reading this value, if that is known.
inline std::optional<bool> would_end_on(const ThreadState& state, Index value) {
  if (!state.wanted || !state.ends_when) return std::nullopt;
  return holds(static_cast<std::int32_t>(value), *state.ends_when, static_cast<std::int32_t>(*state.wanted));
}

// Nothing if the threads wait for nothing that a signal is looked for, or it is not known for what.
inline std::optional<Channel> channel_of(const ThreadState& state) {
  if (state.activity == ThreadActivity::cluster_barrier) return Channel::cluster_barrier;
  if (!state.address) return std::nullopt;
  if (polls_global_memory(state.activity)) return Channel::global_word;
  if (state.activity == ThreadActivity::polling_shared) return Channel::shared_word;
  if (state.activity == ThreadActivity::mbarrier) return Channel::mbarrier;
  // All threads come to a __syncthreads(), and to any of them.
  return state.activity == ThreadActivity::block_barrier && (state.wanted || state.address != 0U)
             ? std::optional(Channel::block_barrier)
             : std::nullopt;
}

// What could make a warp go on.
enum class Confinement {
  none,    // anything: itself, a clock, the host, or what is not known
  device,  // only a write to device memory, or the threads of its block or cluster
  block,   // only those threads, or the copies that they have begun
};

// Digests by which a warp on a GPU is compared with itself in another sample.
struct Trace {
  std::uint64_t places = 0;             // of its lanes; all of a poll's loop is one place
  std::optional<std::uint64_t> values;  // of its registers, but for those that a poll keeps overwriting
  std::uint64_t words = 0;              // that it polls, as far as they were read
  Confinement confinement = Confinement::none;
};

// What a comparison with the samples before has shown of a warp. Neither of the two is set if it could not tell.
struct Movement {
  bool has_moved = false;
  std::optional<Duration> still_for;
};

// The lanes of one warp that are in one state.
struct Lanes {
  ThreadState state;
  Waiter who;
  std::size_t loop_location = 0;  // of the loop around them: where they are if nothing holds them after all
  Trace trace;                    // of the whole warp, as is its movement
  Movement movement;
  // Some of `who` may only be waiting for the rest to come back. These are their masks, by their own locations.
  std::map<std::size_t, std::uint32_t> followers;
};

inline bool all_wait(const std::vector<Lanes>& groups) {
  return std::ranges::none_of(groups,
                              [](const Lanes& group) { return group.state.activity == ThreadActivity::computing; });
}

inline bool all_wait_for_each_other(const std::vector<Lanes>& groups) {
  return std::ranges::all_of(groups, [](const Lanes& group) { return group.trace.confinement == Confinement::block; });
}

// The arrivals from one line at an mbarrier or a counted barrier, where each has been seen.
struct Arrivals {
  ThreadActivity barrier = ThreadActivity::mbarrier;
  Address address = 0;
  Index from_block = 0;
  std::size_t location = 0;
  bool brings_bytes = false;
  Ranges threads;
  Ranges due;  // those that have come in every phase but the present one
  Index last_thread = 0, last_phase = 0;
};

struct BlockSample {
  Index index = 0;
  std::optional<std::array<Index, 3>> cluster;
  std::vector<Lanes> groups;       // never empty
  std::vector<Arrivals> arrivals;  // at the barriers that they wait for; the line with the latest comes last
};

struct Sample {
  bool has_activities = true;  // false if the machine code could not be read, so that only places are known
  std::vector<Location> locations;
  std::vector<PolledWord> words;
  std::vector<Address> arrays;  // where the memory that the launch uses starts
  std::vector<BlockSample> blocks;
  std::optional<Signals> signals;  // if the code could be followed to where every thread is
};

}  // namespace warpdog
