// CUDA's keywords, and what the translator turns the rest of its syntax into:
//
//   __global__ void k(int n) { ... }     void k(int n) { warpdog::cpu::stage("k", [=]() mutable { ... }); }
//   k<<<grid, block>>>(n)                k(n), (void)__cudaPushCallConfiguration(grid, block)
//   __shared__ float a[8];               static float a[8]; followed by a call of warpdog::cpu::share(a)
//   extern __shared__ float b[];         float *const b = warpdog::cpu::dynamic_shared{};
//   asm("PTX" : "=r"(x));                 warpdog::cpu::inline_ptx((x));
#pragma once

#include <functional>
#include <utility>

#include <warpdog/cpu/host_api.hpp>

#define __host__
#define __device__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// For tools that parse kernels without translating them, such as linters.
#ifdef WARPDOG_CPU_UNTRANSLATED
#define __global__
#define __shared__
#define __noinline__
#endif

// Launches the kernel that this thread has just staged.
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0,
                                                CUstream_st* stream = nullptr);

namespace warpdog::cpu {

void stage_function(const char* name, std::function<void()> body);
cudaError_t launch_staged(const cudaLaunchConfig_t& config);

// Each thread gets its own copy of the kernel's parameters.
template <class Body>
void stage(const char* name, Body body) {
  stage_function(name, [body] { Body{body}(); });
}

// From now on, every block has its own contents for these bytes.
void share_bytes(const volatile void* variable, size_t bytes);

template <class... Variables>
bool share(Variables&... variables) {
  (share_bytes(&variables, sizeof variables), ...);
  return true;
}

// It fails only where it is used, so that a header may also have functions for GPUs alone.
template <class... Operands>
[[gnu::error("the CPU executor cannot run inline PTX; give it another way under #ifdef WARPDOG_CPU")]] void inline_ptx(
    Operands&&...);

void* dynamic_shared_base();

struct dynamic_shared {
  template <class T>
  operator T*() const {
    return static_cast<T*>(dynamic_shared_base());
  }
};

}  // namespace warpdog::cpu
