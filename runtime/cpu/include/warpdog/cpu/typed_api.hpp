// The forms of the runtime API that take typed pointers, variables and kernels.
#pragma once

#include <memory>

#include <warpdog/cpu/language.hpp>

namespace warpdog::cpu {

template <class T>
void** untyped(T** pointer) {
  return const_cast<void**>(reinterpret_cast<const volatile void**>(const_cast<const volatile T**>(pointer)));
}

template <class T>
const void* address_of(const T& symbol) {
  return const_cast<const void*>(static_cast<const volatile void*>(std::addressof(symbol)));
}

template <class... Parameters, size_t... Positions>
void stage_from(void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
                std::index_sequence<Positions...> /*all*/) {
  kernel(*static_cast<Parameters*>(arguments[Positions])...);
}

// Fails unless the device holds the whole grid.
cudaError_t check_room(dim3 grid, dim3 block, size_t shared);

}  // namespace warpdog::cpu

template <class T>
cudaError_t cudaMalloc(T** memory, size_t bytes) {
  return cudaMalloc(warpdog::cpu::untyped(memory), bytes);
}
template <class T>
cudaError_t cudaMallocAsync(T** memory, size_t bytes, cudaStream_t stream) {
  return cudaMallocAsync(warpdog::cpu::untyped(memory), bytes, stream);
}
template <class T>
cudaError_t cudaHostAlloc(T** memory, size_t bytes, unsigned flags) {
  return cudaHostAlloc(warpdog::cpu::untyped(memory), bytes, flags);
}
template <class T>
cudaError_t cudaMallocHost(T** memory, size_t bytes, unsigned flags = 0) {
  return cudaHostAlloc(memory, bytes, flags);
}
template <class T>
cudaError_t cudaMallocManaged(T** memory, size_t bytes, unsigned flags = cudaMemAttachGlobal) {
  return cudaHostAlloc(memory, bytes, flags);
}
template <class T>
cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned flags) {
  return cudaHostGetDevicePointer(warpdog::cpu::untyped(device), host, flags);
}

template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  return cudaGetSymbolAddress(address, warpdog::cpu::address_of(symbol));
}
template <class T>
cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpyToSymbol(warpdog::cpu::address_of(symbol), from, bytes, offset, kind);
}
template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpyFromSymbol(to, warpdog::cpu::address_of(symbol), bytes, offset, kind);
}
template <class T>
cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = nullptr) {
  return cudaMemcpyToSymbolAsync(warpdog::cpu::address_of(symbol), from, bytes, offset, kind, stream);
}
template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = nullptr) {
  return cudaMemcpyFromSymbolAsync(to, warpdog::cpu::address_of(symbol), bytes, offset, kind, stream);
}

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}
template <class... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, void (*kernel)(Parameters...)) {
  return cudaFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}
template <class... Parameters>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void (*kernel)(Parameters...), int threads,
                                                          size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, reinterpret_cast<const void*>(kernel), threads, shared);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  kernel(std::forward<Arguments>(arguments)...);
  return warpdog::cpu::launch_staged(*config);
}

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments, size_t shared = 0,
                             cudaStream_t stream = nullptr) {
  warpdog::cpu::stage_from(kernel, arguments, std::index_sequence_for<Parameters...>());
  return warpdog::cpu::launch_staged({grid, block, shared, stream, nullptr, 0});
}

template <class... Parameters>
cudaError_t cudaLaunchCooperativeKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                                        size_t shared = 0, cudaStream_t stream = nullptr) {
  const cudaError_t error = warpdog::cpu::check_room(grid, block, shared);
  return error != cudaSuccess ? error : cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

#define WARPDOG_NEEDS_THE_TYPE(launch)                                                                          \
  [[gnu::error("the CPU executor needs the kernel with its type: drop the cast to void*")]] cudaError_t launch( \
      const void*, dim3, dim3, void**, size_t = 0, cudaStream_t = nullptr)
WARPDOG_NEEDS_THE_TYPE(cudaLaunchKernel);
WARPDOG_NEEDS_THE_TYPE(cudaLaunchCooperativeKernel);
#undef WARPDOG_NEEDS_THE_TYPE
