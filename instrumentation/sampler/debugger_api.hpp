// The part of the driver's debugger interface that the sampler uses. The Toolkit's cudadebugger.h is not needed to
// build it; tests/debugger_api.cpp holds each of these against that header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace warpdog::sampler::api {

using U32 = std::uint32_t;
using U64 = std::uint64_t;
using Dim3 = std::array<U32, 3>;
using Result = U32;

// The only major version that has been tried.
constexpr U32 known_major = 13;

constexpr Result success = 0, attach_not_possible = 40, not_supported = 46;

constexpr U32 lazy_function_loading = 1, suspend_events = 2, no_context_stack_events = 8;
constexpr U32 sync_queue = 0, relocated_image = 1, full_response = 0;

// The bits of the attributes that follow the records of a batch.
constexpr int active_sms = 1, faulted_sms = 2, lane_attributes = 1, warp_exception = 2, cluster_index = 4;

#pragma pack(push, 1)

struct Event {
  enum Kind : U32 {
    none = 0,
    image_loaded = 1,
    internal_error = 4,
    context_created = 7,
    attach_complete = 10,
    detach_complete = 11,
    all_suspended = 14,
  };
  struct Image {
    U32 device;
    U64 context, module, size, handle;
  };
  struct Suspension {
    U64 broken_devices, faulted_devices;
  };

  Kind kind;
  union {
    Image image;
    U32 device;  // of a context
    Result error;
    Suspension suspension;
    std::array<char, 256> room;
  };
};

struct GridInfo {
  U32 device;
  U64 id;
  U32 host_thread;
  U64 context, module, function, entry;
  Dim3 blocks, threads;
  U32 type;
  U64 parent;
  U32 origin;
  Dim3 cluster, preferred_cluster;
};

struct RecordSizes {
  U32 size;
  std::array<U32, 32> attributes;
};

struct BatchSizes {
  U32 buffer;
  RecordSizes device, sm, warp, lane;
};

struct DeviceRecord {
  U32 response, attributes;
};

struct SmRecord {
  U64 valid_warps, broken_warps;
  U32 attributes;
};

struct WarpRecord {
  U64 grid;
  Dim3 block, first_thread;
  U32 valid_lanes, active_lanes, attributes;
};

struct WarpResources {
  U32 shared_bytes, registers;
};

struct Convergence {
  U32 active, exited, collective;
  std::array<U32, 16> barriers;
  std::array<U32, 32> states;
};

#pragma pack(pop)

// The interface is a table of functions, which only grows at its end.
template <std::size_t Slot, class... Arguments>
struct Call {
  using Function = Result (*)(Arguments...);
  static constexpr std::size_t slot = Slot;
};

// Most begin with a device, an SM, a warp and a lane, as far as they need them.
constexpr Call<0> initialize;
constexpr Call<1> finalize;
constexpr Call<2, U32> suspend_device;
constexpr Call<3, U32> resume_device;
constexpr Call<18, U32, U32, U32, U64, void*, U32> read_shared_memory;
constexpr Call<34, U32, char*, U32> get_sm_type;
constexpr Call<36, U32, U32*> get_num_sms;
constexpr Call<37, U32, U32*> get_num_warps;
constexpr Call<67, U32, U32, U32, U32, U32*> read_call_depth;
constexpr Call<69, U32, U32, U32, U32, U32, U64*> read_return_address;
constexpr Call<73, void (*)(void*)> set_event_callback;
constexpr Call<76> clear_attach_state;
constexpr Call<79> acknowledge_events;
constexpr Call<94, U32, Event*> get_next_event;
constexpr Call<95, U32, U64, U32, void*, U64> get_image;
constexpr Call<98, U32, U32, U32, U32, U32, U32, U32*> read_registers;
constexpr Call<99, U32, U32, U32, U32, U64, void*, U32> read_generic_memory;
constexpr Call<101, U64, void*, U32> read_global_memory;
constexpr Call<105, U32> request_cleanup;
constexpr Call<106, U32, U32, U32, U32, U32, U32*> read_predicates;
constexpr Call<111, U32, char*, U32> get_device_name;
constexpr Call<114, U32, U32*> get_num_uniform_registers;
constexpr Call<115, U32, U32, U32, U32, U32, U32*> read_uniform_registers;
constexpr Call<118, U32, U32, U32, U32, U32*> read_uniform_predicates;
constexpr Call<129, U32, BatchSizes*> get_batch_sizes;
constexpr Call<130, U32, U32, void*, U32, U32*> get_batch;
constexpr Call<131, U32, U64, U32, U64*, U32*> get_constant_bank;
constexpr Call<137, U32, U64, GridInfo*> get_grid_info;
constexpr Call<141, U32, U32, U32, WarpResources*> read_warp_resources;
constexpr Call<142, U32, U32, U64, Convergence*, U32> get_convergence;
constexpr std::size_t slots = 143;

using Table = void* const*;

}  // namespace warpdog::sampler::api
