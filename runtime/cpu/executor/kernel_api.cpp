// The runtime API: kernels and their launch. Registers and static shared memory do not limit occupancy here.
#include <atomic>
#include <span>

#include "host_state.hpp"
#include "symbols.hpp"

using namespace warpdog::cpu;

namespace {

thread_local Grid staged;
thread_local stager* wanted_stager = nullptr;

// Leaves what they do not set as it is.
void apply_attributes(const cudaLaunchConfig_t& config, Grid& grid) {
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == cudaLaunchAttributeCooperative) grid.is_cooperative = attribute.val.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension) grid.cluster = attribute.val.clusterDim;
  }
}

bool has_valid_clusters(const Grid& grid, dim3 declared) {
  constexpr word largest = 16;  // as on an H100, for a kernel that has asked for more than 8
  const dim3 size = grid.cluster;
  const bool is_as_declared = declared.x == 0 || (declared.x == size.x && declared.y == size.y && declared.z == size.z);
  return is_as_declared && std::max({size.x, size.y, size.z}) <= largest && volume(size) != 0 &&
         volume(size) <= largest && grid.blocks.x % size.x == 0 && grid.blocks.y % size.y == 0 &&
         grid.blocks.z % size.z == 0;
}

word room_for(dim3 threads, size_t shared) {
  int blocks = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nullptr, static_cast<int>(volume(threads)), shared);
  return static_cast<word>(blocks) * machine().sms;
}

bool is_valid(const Grid& grid) {
  constexpr unsigned grid_x_limit = 1U << 31, grid_yz_limit = 1U << 16, deepest_block = 64;  // as in CUDA
  const dim3 threads = grid.threads;
  return grid.block_count() != 0 && grid.blocks.x < grid_x_limit && grid.blocks.y < grid_yz_limit &&
         grid.blocks.z < grid_yz_limit && threads.x <= threads_per_block && threads.y <= threads_per_block &&
         threads.z <= deepest_block && grid.thread_count() != 0 && grid.thread_count() <= threads_per_block &&
         grid.shared_bytes <= shared_per_block;
}

cudaError_t take_staged(const cudaLaunchConfig_t& config, Grid& grid) {
  static std::atomic<std::uint64_t> launches = 0;
  const dim3 declared = staged.cluster;
  grid = {.name = staged.name,
          .body = std::move(staged.body),
          .blocks = config.gridDim,
          .threads = config.blockDim,
          .cluster = declared.x != 0 ? declared : dim3(),
          .shared_bytes = config.dynamicSmemBytes,
          .device = resolve(config.stream)->device,
          .id = ++launches};
  apply_attributes(config, grid);
  if (!is_valid(grid)) return returning(cudaErrorInvalidConfiguration);
  if (!has_valid_clusters(grid, declared)) return returning(cudaErrorInvalidClusterSize);
  const bool lacks_room = grid.is_cooperative && grid.block_count() > room_for(grid.threads, grid.shared_bytes);
  return returning(lacks_room ? cudaErrorCooperativeLaunchTooLarge : cudaSuccess);
}

}  // namespace

void warpdog::cpu::stage_function(const char* name, dim3 cluster, std::function<void()> body) {
  staged = {.name = name, .body = std::move(body), .cluster = cluster};
}

bool warpdog::cpu::is_asked_for(stager answer) {
  if (wanted_stager != nullptr) *wanted_stager = answer;
  return wanted_stager != nullptr;
}

cudaError_t warpdog::cpu::make_grid(const cudaLaunchConfig_t& config, const void* kernel, void** arguments,
                                    Grid& grid) {
  stager stage = nullptr;
  wanted_stager = &stage;
  if (kernel != nullptr) reinterpret_cast<void (*)()>(const_cast<void*>(kernel))();
  wanted_stager = nullptr;
  if (stage == nullptr) return returning(cudaErrorInvalidDeviceFunction);
  stage(kernel, arguments);
  return take_staged(config, grid);
}

cudaError_t warpdog::cpu::launch_staged(const cudaLaunchConfig_t& config) {
  Grid grid;
  const cudaError_t status = take_staged(config, grid);
  return status != cudaSuccess ? status : submit(config.stream, std::move(grid));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  Grid grid;
  const cudaError_t status = make_grid(*config, kernel, arguments, grid);
  return status != cudaSuccess ? status : submit(config->stream, std::move(grid));
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                             cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared, stream, nullptr, 0};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                                        cudaStream_t stream) {
  cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative, {.cooperative = 1}};
  const cudaLaunchConfig_t config{grid, block, shared, stream, &cooperative, 1};
  return cudaLaunchKernelExC(&config, kernel, arguments);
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

// Every kernel may already have all that these allow.
cudaError_t cudaFuncSetAttribute(const void* /*kernel*/, cudaFuncAttribute attribute, int value) {
  const bool fits = value >= 0 && static_cast<size_t>(value) <= shared_per_block;
  return returning(fits || attribute != cudaFuncAttributeMaxDynamicSharedMemorySize ? cudaSuccess
                                                                                    : cudaErrorInvalidValue);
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

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* /*kernel*/, const cudaLaunchConfig_t* config) {
  Grid grid{.blocks = config->gridDim, .cluster = {0, 0, 0}};
  apply_attributes(*config, grid);
  if (!has_valid_clusters(grid, grid.cluster)) return returning(cudaErrorInvalidClusterSize);
  const word room = room_for(config->blockDim, config->dynamicSmemBytes);
  *clusters = static_cast<int>(std::max<word>(room / grid.cluster_size(), room != 0 ? 1 : 0));
  return cudaSuccess;
}
