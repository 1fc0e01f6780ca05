// The launch log: a sealed memfd in which the interposer tells the watchdog what is running. It is handed
// over like a board, with its own magic number in the hello.
#pragma once

#include <array>

#include <warpdog/layout/word.hpp>

namespace warpdog::interposer {

using layout::word;

constexpr word log_magic = 0x6568636E75616CULL;  // "launche"
constexpr word log_version = 2;
constexpr std::uint32_t max_running = 64, max_calls = 16;

// Names the directory in which the driver has been told to make `pipe.PID` and `core.PID`.
constexpr const char* dumps_variable = "WARPDOG_DUMPS";

// What the interposer links against. `warpdog run` makes it a link to the real driver.
constexpr const char* driver_alias = "libwarpdog-driver.so";

// CU_STREAM_LEGACY and CU_STREAM_PER_THREAD. The log has one of them for the null stream.
inline void* const legacy_stream = reinterpret_cast<void*>(1);
inline void* const per_thread_stream = reinterpret_cast<void*>(2);

// A kernel or graph that nothing in its stream holds back, and that has not finished.
struct Running {
  word serial;
  const void* stream;
  std::array<std::uint32_t, 3> grid, block;  // zero for a graph
  std::uint32_t sms, blocks_per_sm;          // zero while unknown
  char name[992];                            // mangled
};

struct Call {
  char name[64];
};

// All that is published at one time.
struct StateDump {
  std::uint32_t running_count, call_count;
  Running running[max_running];  // the oldest first
  Call calls[max_calls];         // that host threads have been in since the state dump before
};

struct Log {
  word magic, version;
  word hold;         // set by the watchdog: keep the process from ending, because a dump is being written
  word waits_ended;  // moves when the host has seen work end, which the state dump may not show yet
  char dumps[1024];  // from dumps_variable
  word sequence;     // odd while the state dump changes; it moves for as long as the process runs
  StateDump state;
};

static_assert(sizeof(Log) == 68'656, "a new layout needs a new log_version");

}  // namespace warpdog::interposer
