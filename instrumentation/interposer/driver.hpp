// The few calls of the CUDA driver API that the interposer makes itself. It is built without the CUDA Toolkit.
#pragma once

#include <dlfcn.h>

#include <cstddef>

#include "instrumentation/interposer/log.hpp"
#include "instrumentation/interposer/own_driver.hpp"

namespace warpdog::interposer {

using Result = int;
using Handle = void*;

constexpr Result success = 0, not_found = 500, not_ready = 600;

// CUlaunchAttribute and CUlaunchConfig.
struct LaunchAttribute {
  static constexpr int programmatic_serialization = 6;

  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<std::uint32_t, 3> grid, block;
  std::uint32_t shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  std::uint32_t attribute_count;
};

// An older driver may lack it.
template <class... Arguments>
class DriverCall {
 public:
  explicit DriverCall(const char* name)
      : function_(reinterpret_cast<Result (*)(Arguments...)>(dlsym(own_driver(), name))) {}

  [[nodiscard]] bool exists() const { return function_ != nullptr; }
  Result operator()(Arguments... arguments) const { return exists() ? function_(arguments...) : not_found; }

 private:
  Result (*function_)(Arguments...);
};

struct Driver {
  DriverCall<int*> device_count{"cuDeviceGetCount"};
  DriverCall<int*, int, int> device_attribute{"cuDeviceGetAttribute"};
  DriverCall<Handle*> current_context{"cuCtxGetCurrent"};
  DriverCall<Handle> set_context{"cuCtxSetCurrent"};
  DriverCall<Handle*, Handle> context_of_green{"cuCtxFromGreenCtx"};
  DriverCall<int*> current_device{"cuCtxGetDevice"};
  DriverCall<int, unsigned*, int*> primary_state{"cuDevicePrimaryCtxGetState"};
  DriverCall<Handle*, int> retain_primary{"cuDevicePrimaryCtxRetain"};
  DriverCall<int> release_primary{"cuDevicePrimaryCtxRelease_v2"};
  DriverCall<Handle, int*> is_capturing{"cuStreamIsCapturing"};
  DriverCall<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  DriverCall<Handle*, unsigned> create_event{"cuEventCreate"};
  DriverCall<Handle, Handle> record_event{"cuEventRecord"};
  DriverCall<Handle> query_event{"cuEventQuery"}, query_stream{"cuStreamQuery"};
  DriverCall<const char**, Handle> function_name{"cuFuncGetName"}, kernel_name{"cuKernelGetName"};
  DriverCall<int*, Handle, int, std::size_t> occupancy{"cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  DriverCall<Handle> load_function{"cuFuncLoad"};
  DriverCall<Handle*, Handle> load_kernel{"cuKernelGetFunction"};
  DriverCall<std::size_t*, std::size_t*> memory_info{"cuMemGetInfo_v2"};
  DriverCall<void*, int, word> pointer_attribute{"cuPointerGetAttribute"};

  // Of the current context's device. Zero if it is unknown.
  [[nodiscard]] int attribute(int which) const {
    int device = 0, value = 0;
    return current_device(&device) == success && device_attribute(&value, which, device) == success ? value : 0;
  }

  // Whether work in this stream runs, and is not captured.
  [[nodiscard]] bool is_plain(Handle stream) const {
    int capturing = 0;
    return is_capturing(stream, &capturing) == success && capturing == 0;
  }
};

inline const Driver& driver() {
  static const Driver calls;
  return calls;
}

// While it lives, this thread's queries do not spoil another thread's stream capture.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver().exchange_capture_mode(&mode_); }

 private:
  int mode_ = 2;  // CU_STREAM_CAPTURE_MODE_RELAXED
};

}  // namespace warpdog::interposer
