// The executor log: a sealed memfd in which the CPU executor tells the watchdog about kernels that use none of
// warpdog's primitives. It is handed over like a board, with its own magic number in the hello.
//
//   written by the watchdog    asked, taken, trap
//   written by the executor    all else; `dump` only while `dumped` equals `taken`; with no watchdog, `taken` too
#pragma once

#include <warpdog/layout/board.hpp>

namespace warpdog::layout::executor {

constexpr word log_magic = 0x65747563657865ULL;  // "execute"
constexpr word log_version = 1;

constexpr std::uint32_t max_launches = 64, max_ranges = 16384, max_places = 256, max_frames = 12, max_words = 4096,
                        max_groups = 131072;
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
  char name[172];
  written how;
  std::uint32_t launch;  // `none` if it has ended
  std::uint32_t block, thread, place;
};

enum class activity : std::uint32_t {
  computing,
  polling,
  locking,
  polling_shared,
  block_barrier,
  warp_sync,
  watched_wait
};

// An address is the number of an allocation and an offset, so that it is the same on every run.
namespace address {
using offset = field<0, 40>;
using allocation = field<40, 16>;
}  // namespace address

// Lanes of one warp that are in one state.
struct group {
  word address;
  std::uint32_t launch, block, sm, warp, lanes;
  activity what;
  std::uint32_t place, polled;
  std::uint32_t seen, wanted, knows_wanted, offered;  // `offered` is what a lock's taker would write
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
  std::uint32_t launch_count, group_count;
  char host_call[44];
  launch launches[max_launches];
  range ranges[max_ranges];
  place places[max_places];
  polled_word words[max_words];
  group groups[max_groups];  // block by block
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
  word trap;
  state_dump dump;
};

static_assert(sizeof(log) == 9'273'648, "a new layout needs a new log_version");

}  // namespace warpdog::layout::executor
