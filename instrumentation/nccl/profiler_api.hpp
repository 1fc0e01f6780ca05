// The part of NCCL's profiler interface, version 4, that the interposer uses. NCCL has it since 2.27.
#pragma once

#include <cstddef>
#include <cstdint>

namespace warpdog::nccl {

// NCCL looks for a library of this name, unless NCCL_PROFILER_PLUGIN names another.
constexpr const char* profiler_library = "libnccl-profiler.so";

constexpr int collective_event = 1 << 1, transfer_event = 1 << 2;

struct Event {
  struct Collective {
    std::uint64_t earlier_calls;  // of this operation on this communicator
    const char* operation;
    const void *send_buffer, *receive_buffer;
    std::size_t count;
    int root;
    const char* type;
  };
  struct Transfer {
    const char* operation;  // Send or Recv
    const void* buffer;
    const char* type;
    std::size_t count;
    int peer;
  };

  std::uint8_t kind;
  void* parent;
  int rank;
  union {
    Collective collective;
    Transfer transfer;
  };
};

// Each returns zero.
struct Profiler {
  const char* name;
  int (*start)(void** context, int* events, const char* name, std::uint64_t hash, int nodes, int size, int rank,
               void* logger);
  int (*start_event)(void* context, void** handle, const Event* event);
  int (*stop_event)(void* handle);
  int (*record_state)(void* handle, int state, void* arguments);
  int (*finish)(void* context);
};

}  // namespace warpdog::nccl
