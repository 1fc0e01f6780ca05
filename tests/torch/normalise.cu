// A PyTorch operator that divides a tensor by its sum, in one kernel.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <warpdog/warpdog.hpp>

__global__ void normalise(warpdog::watch watch, warpdog::ref<warpdog::grid_barrier> shared, float* values,
                          int64_t count) {
  warpdog::block self(watch);
  warpdog::grid_barrier barrier(self, shared);
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  values[i] /= barrier.reduce(values[i], warpdog::plus{});  // root
}

// It hangs if a whole block has nothing to do.
void launch(const at::Tensor& values, int64_t blocks) {
  static const warpdog::owner<warpdog::watch> watch;
  static const warpdog::owner<warpdog::grid_barrier> barrier("sum");
  warpdog::launch(normalise, {static_cast<unsigned>(blocks), 128, 0, c10::cuda::getCurrentCUDAStream()}, watch, barrier,
                  values.data_ptr<float>(), values.numel());
}

TORCH_LIBRARY(example, library) { library.def("normalise_", launch); }
