// The few calls of the CUDA driver API that the interposer makes itself. It is built without the CUDA Toolkit.
#pragma once

#include <dlfcn.h>

#include <cstddef>

#include "instrumentation/interposer/log.hpp"

namespace warpdog::interposer {

using Result = int;
using Handle = void*;

constexpr Result success = 0, not_found = 500, not_ready = 600;
// In any other mode, a query would spoil another thread's stream capture.
constexpr int relaxed_capture = 2;

// CUlaunchAttribute and CUlaunchConfig.
struct LaunchAttribute {
  static constexpr int cooperative = 2, programmatic_serialization = 6, programmatic_event = 7;

  struct Event {
    Handle handle;
    int flags, triggers_at_block_start;
  };

  int id;
  union {
    std::array<int, 16> value;
    Event event;
  };
};

struct LaunchConfig {
  std::array<std::uint32_t, 3> grid, block;
  std::uint32_t shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  std::uint32_t attribute_count;
};

inline void* real_function(const char* name) {
  static void* const library = dlopen(driver_alias, RTLD_LAZY);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

// An older driver may lack it.
template <class... Arguments>
class DriverCall {
 public:
  explicit DriverCall(const char* name) : function_(reinterpret_cast<Result (*)(Arguments...)>(real_function(name))) {
    if (function_ == nullptr) function_ = [](Arguments... /*unused*/) { return not_found; };
  }

  Result operator()(Arguments... arguments) const { return function_(arguments...); }

 private:
  Result (*function_)(Arguments...);
};

struct Driver {
  DriverCall<int*> version{"cuDriverGetVersion"};
  DriverCall<int*> device_count{"cuDeviceGetCount"};
  DriverCall<int*, int, int> device_attribute{"cuDeviceGetAttribute"};
  DriverCall<Handle*> current_context{"cuCtxGetCurrent"};
  DriverCall<Handle*, Handle> context_of_green{"cuCtxFromGreenCtx"};
  DriverCall<int*> current_device{"cuCtxGetDevice"};
  DriverCall<int, unsigned*, int*> primary_state{"cuDevicePrimaryCtxGetState"};
  DriverCall<Handle*, int> retain_primary{"cuDevicePrimaryCtxRetain"};
  DriverCall<int> release_primary{"cuDevicePrimaryCtxRelease_v2"};
  DriverCall<Handle, int*> is_capturing{"cuStreamIsCapturing"};
  DriverCall<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  DriverCall<Handle*, unsigned> create_event{"cuEventCreate"};
  DriverCall<Handle, Handle> record_event{"cuEventRecord"};
  DriverCall<Handle> query_event{"cuEventQuery"};
  DriverCall<const char**, Handle> function_name{"cuFuncGetName"}, kernel_name{"cuKernelGetName"};
  DriverCall<int*, Handle, int, std::size_t> occupancy{"cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  DriverCall<const LaunchConfig*, Handle, void*, void*> launch{"cuLaunchKernelEx"};
  DriverCall<Handle> load_function{"cuFuncLoad"};
  DriverCall<Handle*, Handle> load_kernel{"cuKernelGetFunction"};
};

}  // namespace warpdog::interposer
