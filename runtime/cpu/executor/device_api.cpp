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
    case cudaErrorInvalidDeviceFunction: return {"cudaErrorInvalidDeviceFunction", "not a kernel"};
    case cudaErrorNoDevice: return {"cudaErrorNoDevice", "no device"};
    case cudaErrorIllegalAddress: return {"cudaErrorIllegalAddress", "a kernel used a bad address"};
    case cudaErrorIllegalInstruction: return {"cudaErrorIllegalInstruction", "a kernel ran an illegal instruction"};
    case cudaErrorMisalignedAddress: return {"cudaErrorMisalignedAddress", "a kernel used a misaligned address"};
    case cudaErrorInvalidClusterSize: return {"cudaErrorInvalidClusterSize", "invalid size of a cluster"};
    case cudaErrorUnknown: break;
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
  cudaDeviceProp all{};
  if (const cudaError_t status = cudaGetDeviceProperties(&all, device)) return status;
  const auto give = [value](auto number) {
    *value = static_cast<int>(number);
    return cudaSuccess;
  };
  switch (attribute) {
    case cudaDevAttrMaxThreadsPerBlock: return give(all.maxThreadsPerBlock);
    case cudaDevAttrMaxBlockDimX: return give(all.maxThreadsDim[0]);
    case cudaDevAttrMaxBlockDimY: return give(all.maxThreadsDim[1]);
    case cudaDevAttrMaxBlockDimZ: return give(all.maxThreadsDim[2]);
    case cudaDevAttrMaxGridDimX: return give(all.maxGridSize[0]);
    case cudaDevAttrMaxGridDimY: return give(all.maxGridSize[1]);
    case cudaDevAttrMaxGridDimZ: return give(all.maxGridSize[2]);
    case cudaDevAttrMaxSharedMemoryPerBlock: return give(all.sharedMemPerBlock);
    case cudaDevAttrTotalConstantMemory: return give(all.totalConstMem);
    case cudaDevAttrWarpSize: return give(all.warpSize);
    case cudaDevAttrMaxRegistersPerBlock: return give(all.regsPerBlock);
    case cudaDevAttrMultiProcessorCount: return give(all.multiProcessorCount);
    case cudaDevAttrIntegrated: return give(all.integrated);
    case cudaDevAttrCanMapHostMemory: return give(all.canMapHostMemory);
    case cudaDevAttrConcurrentKernels: return give(all.concurrentKernels);
    case cudaDevAttrL2CacheSize: return give(all.l2CacheSize);
    case cudaDevAttrMaxThreadsPerMultiProcessor: return give(all.maxThreadsPerMultiProcessor);
    case cudaDevAttrAsyncEngineCount: return give(all.asyncEngineCount);
    case cudaDevAttrUnifiedAddressing: return give(all.unifiedAddressing);
    case cudaDevAttrComputeCapabilityMajor: return give(all.major);
    case cudaDevAttrComputeCapabilityMinor: return give(all.minor);
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return give(all.sharedMemPerMultiprocessor);
    case cudaDevAttrMaxRegistersPerMultiprocessor: return give(all.regsPerMultiprocessor);
    case cudaDevAttrManagedMemory: return give(all.managedMemory);
    case cudaDevAttrConcurrentManagedAccess: return give(all.concurrentManagedAccess);
    case cudaDevAttrCooperativeLaunch: return give(all.cooperativeLaunch);
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return give(all.sharedMemPerBlockOptin);
    case cudaDevAttrMaxBlocksPerMultiprocessor: return give(all.maxBlocksPerMultiProcessor);
    case cudaDevAttrReservedSharedMemoryPerBlock: return give(all.reservedSharedMemPerBlock);
    case cudaDevAttrMemoryPoolsSupported: return give(all.memoryPoolsSupported);
    case cudaDevAttrClusterLaunch: return give(all.clusterLaunch);
    case cudaDevAttrClockRate: return give(clock_khz);
    case cudaDevAttrComputeMode: return give(cudaComputeModeDefault);
    case cudaDevAttrKernelExecTimeout: return give(false);
  }
  return returning(cudaErrorInvalidValue);
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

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
