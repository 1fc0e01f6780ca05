// The launch log: a sealed memfd in which the interposer tells the watchdog what has not finished. It is handed over
// like a board, with its own magic number in the hello.
#pragma once

#include <array>
#include <string_view>

#include <warpdog/layout/word.hpp>

namespace warpdog::interposer {

using layout::word;

constexpr word log_magic = 0x6568636E75616CULL;  // "launche"
constexpr word log_version = 4;
constexpr std::uint32_t max_streams = 64, max_calls = 64, max_communicators = 128;

// Names the directory in which the driver has been told to make `pipe.PID` and `core.PID`.
constexpr const char* dumps_variable = "WARPDOG_DUMPS";

// What the interposer links against. `warpdog run` makes it a link to the machine's driver.
constexpr const char* driver_alias = "libwarpdog-driver.so";

// CU_STREAM_LEGACY and CU_STREAM_PER_THREAD. The log has one of them for the null stream.
inline void* const legacy_stream = reinterpret_cast<void*>(1);
inline void* const per_thread_stream = reinterpret_cast<void*>(2);

constexpr std::array<std::string_view, 5> counted_operations = {"Broadcast", "Reduce", "AllGather", "ReduceScatter",
                                                                "AllReduce"};

struct Communicator {
  word hash;
  std::uint32_t rank, size;
  std::array<std::uint32_t, counted_operations.size()> counts;
  std::uint32_t has_counts;
};

// What NCCL has said of one of its launches. All zeros if nothing.
struct CollectiveCall {
  word communicator, elements;
  std::uint32_t number, position;  // as in the model's Collective
  std::uint32_t peer_count;        // of sends and receives; it may be more than there is room for
  std::array<std::uint32_t, 7> peers;
  char operation[16], type[16];
};

// The oldest launches of a stream that have not been seen to end. The last of them is described.
struct Unfinished {
  word serial;
  const void* stream;
  CollectiveCall collective;
  std::array<std::uint32_t, 3> grid, block;  // zero for a graph
  std::uint32_t sms, blocks_per_sm;          // zero while unknown
  std::uint32_t launches;
  std::uint8_t are_alike;
  std::uint8_t is_timed;  // it is one launch, and nothing in its stream holds it back
  char name[986];         // mangled
};

struct Call {
  char name[63];
  std::uint8_t waits_for_the_device;  // and for nothing else
};

// All that is published at one time.
struct StateDump {
  std::uint32_t stream_count, call_count, communicator_count;
  std::uint32_t side_streams;  // that it has made
  std::uint32_t busy_streams;
  std::uint32_t held_threads;  // for a sample, after which they go on
  word calls_made;
  word full_for_ms;  // for which one launch has been waiting for room in the queue, and so no work has ended
  word free_memory;  // in bytes, as read while work was unfinished; all ones if it has not been
  // The process has one context, has shared no device memory, and has no work pending that could run beside its
  // kernels.
  std::uint8_t has_only_kernels;
  std::uint8_t is_shut;  // to the debugger interface, by a full launch queue or a context that is ending
  std::uint8_t uses_mps;
  std::uint8_t shares_memory;
  std::uint8_t uses_thread_streams;
  Communicator communicators[max_communicators];
  Unfinished streams[max_streams];  // the oldest first
  Call calls[max_calls];            // that host threads have been in since the state dump before
};

// Written by the watchdog.
struct Orders {
  word are_given;
  word times_kernels;    // with an event before and after each
  word records_origins;  // of those that it times
  word longest_hold_ms;  // for which a launch may wait, so that the queue does not fill before a sample; zero for none
  word samples_taken;    // a hold ends when this moves
  word saw_movement;     // in the last of them
  word awaits_dump;      // keep the process from ending
};

struct Log {
  word magic, version;
  Orders orders;
  word waits_ended;   // moves when the host has seen work end, which the state dump may not show yet
  char dumps[1024];   // from dumps_variable
  char driver[1024];  // its file
  char helper[64];    // the socket of the thread that lets a sampler in
  char stacks[64];    // and of the one that tells where the others are
  char ras[256];      // NCCL_RAS_ADDR
  word sequence;      // odd while the state dump changes; it moves for as long as the process runs
  StateDump state;
};

static_assert(sizeof(Log) == 83'984, "a new layout needs a new log_version");

}  // namespace warpdog::interposer
