// The executor log: a sealed memfd in which the CPU executor tells the watchdog about kernels that use none of
// warpdog's primitives. It is handed over like a board, with its own magic number in the hello.
//
//   written by the watchdog    asked, taken, excused, trap
//   written by the executor    all else; `dump` only while `dumped` equals `taken`; with no watchdog, `taken` too
#pragma once

#include <warpdog/layout/board.hpp>

namespace warpdog::layout::executor {

constexpr word log_magic = 0x65747563657865ULL;  // "execute"
constexpr word log_version = 2;

constexpr std::uint32_t max_launches = 64, max_ranges = 16384, max_places = 256, max_frames = 12, max_words = 4096,
                        max_groups = 131072, max_arrivals = 4096;
constexpr std::uint32_t none = ~0U;

struct launch {
  word id, begun;  // `begun` is on the logical clock
  std::uint32_t grid[3], block[3], shared_bytes;
  std::uint32_t first_range, range_count;  // of the blocks that have started
  char name[204];
};

struct range {
  std::uint32_t first, count;
};

// A source line, and the calls that lead to it, innermost first. It ends at a frame with no file.
struct place {
  struct frame {
    std::uint32_t line;
    char file[316];
  } frames[max_frames];
};

enum class written : std::uint32_t { unknown, by_host, by_thread, by_taking };  // taking: as a spin lock is taken

// A word that is polled, and who wrote it last.
struct polled_word {
  char name[160];
  std::uint32_t is_pinned;
  written how;
  std::uint32_t launch;  // `none` if it has ended
  std::uint32_t block, thread, place;
  word when;  // on the logical clock
};

enum class activity : std::uint32_t {
  computing,
  polling,
  locking,
  polling_shared,
  block_barrier,
  warp_sync,
  watched_wait,
  divergent_barrier,  // a __syncthreads() that is held because others of the block have come from another line
  cluster_barrier,
  grid_barrier,
  mbarrier,
};

// An address is the number of an allocation and an offset, so that it is the same on every run.
namespace address {
using offset = field<0, 40>;
using allocation = field<40, 16>;
}  // namespace address

// Lanes of one warp that are in one state.
//
//                   address      seen                wanted
//   a word          its own      its value           what that is compared with
//   block_barrier   its number   threads counted     its count, unless it is for all
//   warp_sync                                        the mask
//   mbarrier        its own                          the parity of the phase that is to end
struct group {
  word address;
  std::uint32_t launch, block, sm, warp, lanes;
  activity what;
  std::uint32_t place, polled;
  std::uint32_t seen, wanted, knows_wanted, offered;  // `offered` is what a lock's taker would write
  std::uint32_t expected, pending, bytes, parity;     // what an mbarrier holds
  std::uint32_t cluster;                              // the index of its first block; `none` if the launch has none
  std::uint16_t has_arrived_in_cluster;               // not zero if the cluster's barrier has counted these lanes
  std::uint16_t may_be_behind;                        // not zero if a phase of the mbarrier has ended unseen by them
};

// The arrivals from one line at an mbarrier or a counted barrier that some group waits for.
struct arrivals {
  word address;
  std::uint32_t launch, block;  // where the barrier is
  activity what;
  std::uint32_t from_block, place, brings_bytes;
  std::uint32_t last_thread, last_phase;
  // Lanes, by warp: all that have arrived from there, and those of them that have in every phase but the present.
  std::uint32_t lanes[most_threads_per_block / warp_size], due[most_threads_per_block / warp_size];
};

enum class motion : std::uint32_t {
  unknown,
  circling,  // threads and memory have long gone round the same few states, under random timing
  frozen,    // every thread waits at a barrier or repeats itself exactly, and memory does not change
};

struct state_dump {
  motion moves;
  std::uint32_t is_sealed;  // not zero if the host cannot end that motion either
  std::uint32_t is_whole;   // zero if a table was too small
  std::uint32_t launch_count, group_count, arrival_count;
  char host_call[40];
  launch launches[max_launches];
  range ranges[max_ranges];
  place places[max_places];
  polled_word words[max_words];
  group groups[max_groups];                   // block by block
  executor::arrivals arrivals[max_arrivals];  // of each barrier, the line with the latest comes last
};

// What `warpdog explore` needs to know of a run.
struct totals {
  word launches;
  word grids;        // a hash of the set of their sizes
  word most_blocks;  // in all the grids that were running at one time
  word widest_block;
  word accesses;  // volatile and atomic ones, but for repeated polls
  word raced;     // not zero if the host launched while kernels ran, at a moment that the schedule does not fix
};

struct log {
  word magic, version;
  layout::machine machine;
  executor::totals totals;

  word clock;
  word stalled_since;            // the last progress, if threads have gone on polling or circling since; otherwise zero
  launch running[max_launches];  // without ranges; ends at an id of zero

  word asked, dumped, taken;  // counts of state dumps; the executor writes one unasked when it finds a hang
  word excused;               // the last dump whose divergent barrier may go on
  word trap;
  state_dump dump;
};

static_assert(sizeof(log) == 13'631'800, "a new layout needs a new log_version");

}  // namespace warpdog::layout::executor
