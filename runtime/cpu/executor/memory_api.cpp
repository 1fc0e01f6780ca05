// The runtime API: memory.
#include <cstring>

#include "allocations.hpp"
#include "host_state.hpp"

using namespace warpdog::cpu;

namespace {

cudaError_t allocate(void** memory, size_t bytes, MemoryKind kind) {
  if (const cudaError_t fault = Streams::instance().fault()) return returning(fault);
  *memory = Allocations::instance().allocate(bytes, kind);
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

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = *total_bytes = cudaDeviceProp{}.totalGlobalMem;
  Allocations::instance().for_each([&](const Allocation& each) { *free_bytes -= std::min(*free_bytes, each.size); });
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) { return allocate(memory, bytes, MemoryKind::device); }
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t /*stream*/) { return cudaMalloc(memory, bytes); }
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return allocate(memory, bytes, MemoryKind::pinned);
}
cudaError_t cudaMallocManaged(void** memory, size_t bytes, unsigned /*flags*/) {
  return allocate(memory, bytes, MemoryKind::managed);
}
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

std::optional<Step> warpdog::cpu::step_of(const cudaMemcpy3DParms& copy) {
  const cudaExtent size = copy.extent;
  const bool has_rows = size.height > 1 || size.depth > 1;
  if (copy.srcArray != nullptr || copy.dstArray != nullptr ||
      (has_rows && size.width > std::min(copy.srcPtr.pitch, copy.dstPtr.pitch)))
    return std::nullopt;
  return [copy, size] {
    const auto row_of = [](const cudaPitchedPtr& memory, cudaPos first, size_t y, size_t z) {
      return at_offset(memory.ptr, ((first.z + z) * memory.ysize + first.y + y) * memory.pitch + first.x);
    };
    for (size_t z = 0; z < size.depth; ++z) {
      for (size_t y = 0; y < size.height; ++y) {
        char* to = row_of(copy.dstPtr, copy.dstPos, y, z);
        std::memmove(to, row_of(copy.srcPtr, copy.srcPos, y, z), size.width);
        Scheduler::instance().note_copy(to, size.width, copy.kind == cudaMemcpyDeviceToHost);
      }
    }
    return true;
  };
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  const std::optional<Step> step = step_of(*copy);
  return step ? then_wait("cudaMemcpy3D", submit(nullptr, *step)) : returning(cudaErrorInvalidValue);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  const std::optional<Step> step = step_of({.srcPtr = {at_offset(from, 0), from_pitch},
                                            .dstPtr = {to, to_pitch},
                                            .extent = {width, height, 1},
                                            .kind = kind});
  return step ? then_wait("cudaMemcpy2D", submit(nullptr, *step)) : returning(cudaErrorInvalidValue);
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
