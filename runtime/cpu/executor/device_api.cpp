// The runtime API: errors and devices.
#include "host_state.hpp"

using namespace warpdog::cpu;

namespace {

struct ErrorText {
  const char *name, *description;
};

ErrorText text_of(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return {"cudaSuccess", "no error"};
    case cudaErrorInvalidValue: return {"cudaErrorInvalidValue", "invalid argument"};
    case cudaErrorMemoryAllocation: return {"cudaErrorMemoryAllocation", "out of memory"};
    case cudaErrorInvalidConfiguration: return {"cudaErrorInvalidConfiguration", "invalid launch configuration"};
    case cudaErrorInvalidDevice: return {"cudaErrorInvalidDevice", "no such device"};
    case cudaErrorIllegalState: return {"cudaErrorIllegalState", "not possible in the present state"};
    case cudaErrorNotReady: return {"cudaErrorNotReady", "not ready"};
    case cudaErrorNotSupported: return {"cudaErrorNotSupported", "not supported by the CPU executor"};
    case cudaErrorCooperativeLaunchTooLarge:
      return {"cudaErrorCooperativeLaunchTooLarge", "too many blocks in a cooperative launch"};
    case cudaErrorLaunchFailure: return {"cudaErrorLaunchFailure", "a kernel trapped"};
  }
  return {"cudaErrorUnknown", "unknown error"};
}

// One cycle for each nanosecond of the logical clock.
constexpr int clock_khz = 1'000'000;

bool exists(int device) { return device >= 0 && static_cast<unsigned>(device) < machine().devices; }

}  // namespace

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(machine().devices);
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = static_cast<int>(current_device);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (!exists(device)) return returning(cudaErrorInvalidDevice);
  current_device = static_cast<unsigned>(device);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (!exists(device)) return returning(cudaErrorInvalidDevice);
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount: *value = static_cast<int>(machine().sms); break;
    case cudaDevAttrMaxThreadsPerMultiProcessor: *value = threads_per_sm; break;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: *value = shared_per_sm; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = shared_per_block; break;
    case cudaDevAttrMaxBlocksPerMultiprocessor: *value = static_cast<int>(machine().blocks_per_sm); break;
    case cudaDevAttrMaxThreadsPerBlock: *value = threads_per_block; break;
    case cudaDevAttrCooperativeLaunch: *value = 1; break;
    case cudaDevAttrClockRate: *value = clock_khz; break;
    case cudaDevAttrWarpSize: *value = warpSize; break;
    case cudaDevAttrReservedSharedMemoryPerBlock: *value = shared_reserved_per_block; break;
    default: return returning(cudaErrorInvalidValue);
  }
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (!exists(device)) return returning(cudaErrorInvalidDevice);
  *properties = {"CPU executor", static_cast<int>(machine().sms), threads_per_sm,
                 static_cast<int>(machine().blocks_per_sm), shared_per_sm};
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  return returning(
      Streams::instance().wait("cudaDeviceSynchronize", Streams::instance().end_of_device(current_device)));
}

// It frees nothing, and clears no fault.
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
