// CUDA's keywords, and what the translator turns the rest of its syntax into:
//
//   __global__ void k(int n) { ... }     void k(int n) { if (tells_signature<...>()) return; stage("k", {}, [=] { ...
//   }); }
//   __cluster_dims__(2)                  {2} in place of that {}
//   k<<<grid, block>>>(n)                k(n), (void)__cudaPushCallConfiguration(grid, block)
//   __shared__ float a[8];               static float a[8]; followed by a call of warpdog::cpu::share(a)
//   extern __shared__ float b[];         float *const b = warpdog::cpu::dynamic_shared{};
//   asm("PTX" : "=r"(x));                statements that use <warpdog/cpu/ptx.hpp>
#pragma once

#include <functional>
#include <utility>

#include <warpdog/cpu/host_api.hpp>

#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// For tools that parse kernels without translating them, such as linters.
#if defined(WARPDOG_CPU_UNTRANSLATED) || defined(WARPDOG_CPU_BUILDING_EXECUTOR)
#define __device__
#define __global__
#define __cluster_dims__(...)
#define __shared__
#else
#define __device__ __device__
#endif
#ifdef WARPDOG_CPU_UNTRANSLATED
#define __noinline__
#endif

// Launches the kernel that this thread has just staged.
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0,
                                                CUstream_st* stream = nullptr);

namespace warpdog::cpu {

// `cluster` is all zeros unless the kernel is declared with one.
void stage_function(const char* name, dim3 cluster, std::function<void()> body);
cudaError_t launch_staged(const cudaLaunchConfig_t& config);

// Each thread gets its own copy of the kernel's parameters.
template <class Body>
void stage(const char* name, dim3 cluster, Body body) {
  stage_function(name, cluster, [body] { Body{body}(); });
}

// Calls a kernel whose type has been cast away, with the values that `arguments` point at.
using stager = void (*)(const void* kernel, void** arguments);

// Its result has no __restrict__, with which GCC 12 refuses the cast below.
template <class T>
T unrestricted(T value);

template <class... Parameters, size_t... Positions>
void call_with(void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
               std::index_sequence<Positions...> /*all*/) {
  kernel(*static_cast<decltype(unrestricted(std::declval<Parameters>()))*>(arguments[Positions])...);
}

template <class... Parameters>
constexpr size_t count_parameters(void (* /*kernel*/)(Parameters...)) {
  return sizeof...(Parameters);
}

template <class Signature>
void stage_untyped(const void* kernel, void** arguments) {
  call_with(reinterpret_cast<Signature*>(const_cast<void*>(kernel)), arguments,
            std::make_index_sequence<count_parameters(static_cast<Signature*>(nullptr))>());
}

// To learn a kernel's type, the executor calls it with no arguments. This is then true, and the kernel must return
// before it touches a parameter.
bool is_asked_for(stager answer);

template <class Signature>
bool tells_signature() {
  return is_asked_for(&stage_untyped<Signature>);
}

// From now on, every block has its own contents for these bytes.
void share_bytes(const volatile void* variable, size_t bytes);

template <class... Variables>
bool share(Variables&... variables) {
  (share_bytes(&variables, sizeof variables), ...);
  return true;
}

void* dynamic_shared_base();

struct dynamic_shared {
  template <class T>
  operator T*() const {
    return static_cast<T*>(dynamic_shared_base());
  }
};

}  // namespace warpdog::cpu
