// The runtime API: memory.
#include <cstdlib>
#include <cstring>

#include "host_state.hpp"

using namespace warpdog::cpu;

namespace {

cudaError_t then_wait(cudaError_t status) { return status == cudaSuccess ? cudaStreamSynchronize(nullptr) : status; }

}  // namespace

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (const cudaError_t fault = Streams::instance().fault()) return returning(fault);
  return returning(posix_memalign(memory, 256, bytes) == 0 ? cudaSuccess : cudaErrorMemoryAllocation);
}

// As on a GPU, this waits for running kernels.
cudaError_t cudaFree(void* memory) {
  if (memory == nullptr) return cudaSuccess;
  const cudaError_t status = cudaDeviceSynchronize();
  std::free(memory);
  return status;
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) { return cudaMalloc(memory, bytes); }
cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
cudaError_t cudaHostRegister(void* /*memory*/, size_t /*bytes*/, unsigned /*flags*/) { return cudaSuccess; }
cudaError_t cudaHostUnregister(void* /*memory*/) { return cudaSuccess; }

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned /*flags*/) {
  *device = host;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  return submit(stream, [=] { std::memmove(to, from, bytes); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(static_cast<char*>(const_cast<void*>(symbol)) + offset, from, bytes, kind, stream);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return submit(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return then_wait(cudaMemcpyAsync(to, from, bytes, kind));
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) { return then_wait(cudaMemsetAsync(to, value, bytes)); }
