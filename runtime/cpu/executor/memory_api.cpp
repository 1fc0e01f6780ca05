// The runtime API: memory.
#include <cstring>

#include "allocations.hpp"
#include "host_state.hpp"

using namespace warpdog::cpu;

namespace {

cudaError_t allocate(void** memory, size_t bytes, bool is_open_to_the_host) {
  if (const cudaError_t fault = Streams::instance().fault()) return returning(fault);
  *memory = Allocations::instance().allocate(bytes, is_open_to_the_host);
  return returning(*memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation);
}

// As on a GPU, this waits for running kernels.
cudaError_t free_when_idle(const char* call, void* memory) {
  if (memory == nullptr) return cudaSuccess;
  const cudaError_t status = Streams::instance().wait(call, Streams::instance().end_of_device(current_device));
  return returning(Allocations::instance().free(memory) || status != cudaSuccess ? status : cudaErrorInvalidValue);
}

template <class Write>
cudaError_t submit_write(cudaStream_t stream, void* to, size_t bytes, cudaMemcpyKind kind, Write write) {
  return submit(stream, [=] {
    write();
    Scheduler::instance().note_copy(to, bytes, kind == cudaMemcpyDeviceToHost);
    return true;
  });
}

bool is_pageable(const void* memory, cudaMemcpyKind kind, cudaMemcpyKind from_or_to_host) {
  return (kind == from_or_to_host || kind == cudaMemcpyHostToHost || kind == cudaMemcpyDefault) &&
         !Allocations::instance().around(memory);
}

cudaError_t then_wait(const char* call, cudaError_t status, cudaStream_t stream = nullptr) {
  return status == cudaSuccess ? wait_for(call, stream) : status;
}

char* at_offset(const void* symbol, size_t offset) { return static_cast<char*>(const_cast<void*>(symbol)) + offset; }

}  // namespace

cudaError_t cudaMalloc(void** memory, size_t bytes) { return allocate(memory, bytes, false); }
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t /*stream*/) { return cudaMalloc(memory, bytes); }
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) { return allocate(memory, bytes, true); }
cudaError_t cudaFree(void* memory) { return free_when_idle("cudaFree", memory); }
cudaError_t cudaFreeHost(void* memory) { return free_when_idle("cudaFreeHost", memory); }

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return submit(stream, [=] {
    Allocations::instance().free(memory);
    return true;
  });
}

cudaError_t cudaHostRegister(void* /*memory*/, size_t /*bytes*/, unsigned /*flags*/) { return cudaSuccess; }
cudaError_t cudaHostUnregister(void* /*memory*/) { return cudaSuccess; }

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned /*flags*/) {
  *device = host;
  return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  *address = at_offset(symbol, 0);
  return cudaSuccess;
}

// The caller may reuse pageable memory as soon as this returns.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const bool is_captured = resolve(stream)->capture != nullptr;
  std::shared_ptr<std::string> copied;
  if (!is_captured && is_pageable(from, kind, cudaMemcpyHostToDevice))
    copied = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
  const cudaError_t status =
      submit_write(stream, to, bytes, kind, [=] { std::memmove(to, copied ? copied->data() : from, bytes); });
  return !is_captured && is_pageable(to, kind, cudaMemcpyDeviceToHost) ? then_wait("cudaMemcpyAsync", status, stream)
                                                                       : status;
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(at_offset(symbol, offset), from, bytes, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return cudaMemcpyAsync(to, at_offset(symbol, offset), bytes, kind, stream);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return submit_write(stream, to, bytes, cudaMemcpyDefault, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return then_wait("cudaMemcpy", submit_write(nullptr, to, bytes, kind, [=] { std::memmove(to, from, bytes); }));
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpy(at_offset(symbol, offset), from, bytes, kind);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpy(to, at_offset(symbol, offset), bytes, kind);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return then_wait("cudaMemset", cudaMemsetAsync(to, value, bytes));
}
