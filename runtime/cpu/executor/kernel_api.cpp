// The runtime API: kernels and their launch. Registers and static shared memory do not limit occupancy here.
#include <atomic>

#include "host_state.hpp"
#include "symbols.hpp"

using namespace warpdog::cpu;

namespace {

thread_local Grid staged;

bool is_valid(const Grid& grid) {
  constexpr unsigned grid_x_limit = 1U << 31, grid_yz_limit = 1U << 16, deepest_block = 64;  // as in CUDA
  const dim3 threads = grid.threads;
  return grid.block_count() != 0 && grid.blocks.x < grid_x_limit && grid.blocks.y < grid_yz_limit &&
         grid.blocks.z < grid_yz_limit && threads.x <= threads_per_block && threads.y <= threads_per_block &&
         threads.z <= deepest_block && grid.thread_count() != 0 && grid.thread_count() <= threads_per_block &&
         grid.shared_bytes <= shared_per_block;
}

}  // namespace

void warpdog::cpu::stage_function(const char* name, std::function<void()> body) { staged = {name, std::move(body)}; }

cudaError_t warpdog::cpu::launch_staged(const cudaLaunchConfig_t& config) {
  static std::atomic<std::uint64_t> launches = 0;
  Grid grid{staged.name,     std::move(staged.body),  config.gridDim,
            config.blockDim, config.dynamicSmemBytes, resolve(config.stream)->device,
            ++launches};
  return is_valid(grid) ? submit(config.stream, std::move(grid)) : returning(cudaErrorInvalidConfiguration);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, CUstream_st* stream) {
  return launch_staged({grid, block, shared, stream, nullptr, 0});
}

// The name is empty in a stripped program.
cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
  const auto symbol = symbol_around(kernel);
  *name = symbol ? symbol->name : "";
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {0, shared_per_block, 0, 0};
  return cudaSuccess;
}

// Every kernel may already use all the shared memory that a block can have.
cudaError_t cudaFuncSetAttribute(const void* /*kernel*/, cudaFuncAttribute /*attribute*/, int value) {
  return returning(value >= 0 && static_cast<size_t>(value) <= shared_per_block ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int threads,
                                                          size_t shared) {
  if (threads <= 0) return returning(cudaErrorInvalidValue);
  *blocks = 0;
  if (static_cast<unsigned>(threads) > threads_per_block || shared > shared_per_block) return cudaSuccess;
  const Load one = Load::of_block(static_cast<unsigned>(threads), shared);
  for (Load used = one; used.fits(); used = used + one) ++*blocks;
  return cudaSuccess;
}

cudaError_t warpdog::cpu::check_room(dim3 grid, dim3 block, size_t shared) {
  int blocks = 0;
  const cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      &blocks, nullptr, static_cast<int>(block.x * block.y * block.z), shared);
  const bool fits = word{grid.x} * grid.y * grid.z <= static_cast<word>(blocks) * machine().sms;
  return error != cudaSuccess || fits ? error : returning(cudaErrorCooperativeLaunchTooLarge);
}
