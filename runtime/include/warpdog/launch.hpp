// A launch that tells the watchdog the kernel's name and occupancy, and can refuse a grid that does not fit.
#pragma once

#include <warpdog/detail/device_board.hpp>
#include <warpdog/handles.hpp>

namespace warpdog {

// How many blocks of a kernel the current device holds when it runs nothing else.
struct occupancy {
  unsigned sms;
  unsigned blocks_per_sm;
  layout::limit limited_by;

  [[nodiscard]] unsigned blocks() const { return sms * blocks_per_sm; }
};

enum class residency { any, required };

struct launch_config {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  residency together = residency::any;
};

namespace detail {

template <class T>
T with_kernel(T argument, unsigned /*kernel*/) {
  return argument;
}

inline watch with_kernel(watch argument, unsigned kernel) {
  argument.kernel = kernel;
  return argument;
}

inline const char* kernel_name([[maybe_unused]] const void* kernel) {
  const char* name = "";
#if CUDART_VERSION >= 12030
  must(cudaFuncGetName(&name, kernel), "name the kernel");
#endif
  return name;
}

}  // namespace detail

template <class... Parameters>
occupancy occupancy_of(void (*kernel)(Parameters...), dim3 block, std::size_t shared_bytes = 0) {
  const unsigned threads = block.x * block.y * block.z;
  const void* function = reinterpret_cast<const void*>(kernel);
  int per_sm = 0;
  detail::must(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, function, static_cast<int>(threads), shared_bytes),
      "compute the occupancy");
  cudaFuncAttributes attributes{};
  detail::must(cudaFuncGetAttributes(&attributes, function), "query the kernel");

  const auto fit = static_cast<unsigned>(per_sm);
  constexpr unsigned shared_granule_bytes = 128;  // in which an SM allocates shared memory
  const auto round_up = [](std::size_t n, std::size_t unit) { return (n + unit - 1) / unit * unit; };
  const std::size_t shared = round_up(
      attributes.sharedSizeBytes + shared_bytes + detail::device_attribute(cudaDevAttrReservedSharedMemoryPerBlock),
      shared_granule_bytes);
  // The limit is the resource that has no room for one more block. The rules for registers differ between GPUs, so they
  // are taken to be the limit if nothing else is.
  layout::limit limit = layout::limit::registers;
  if (threads > layout::most_threads_per_block || (fit + 1) * round_up(threads, layout::warp_size) >
                                                      detail::device_attribute(cudaDevAttrMaxThreadsPerMultiProcessor))
    limit = layout::limit::threads;
  else if (fit >= detail::device_attribute(cudaDevAttrMaxBlocksPerMultiprocessor))
    limit = layout::limit::blocks;
  else if ((fit + 1) * shared > detail::device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) ||
           shared_bytes > static_cast<std::size_t>(attributes.maxDynamicSharedSizeBytes))
    limit = layout::limit::shared_memory;
  return {detail::device_attribute(cudaDevAttrMultiProcessorCount), fit, limit};
}

// Throws launch_error if residency is required and the grid does not fit, and error if CUDA refuses the launch.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const launch_config& config, Arguments&&... arguments) {
  const occupancy room = occupancy_of(kernel, config.block, config.shared_bytes);
  const unsigned long long wanted = 1ULL * config.grid.x * config.grid.y * config.grid.z;
  if (config.together == residency::required && wanted > room.blocks())
    throw launch_error(std::to_string(wanted) + " blocks cannot be resident together: this device holds " +
                           std::to_string(room.blocks()) + " (" + std::to_string(room.sms) + " SMs x " +
                           std::to_string(room.blocks_per_sm) + ", limited by " + name_of(room.limited_by) + ")",
                       room.blocks());

#ifdef WARPDOG_CHECK_SYNCTHREADS
  detail::implicit_watches::instance().bind();
#endif
  unsigned note = 0;
  if (const auto board = detail::device_board::of_current_device(false); board && room.blocks_per_sm != 0)
    note = board->note_kernel(detail::kernel_name(reinterpret_cast<const void*>(kernel)), room.blocks_per_sm,
                              room.limited_by);
  const cudaLaunchConfig_t cuda{config.grid, config.block, config.shared_bytes, config.stream, nullptr, 0};
  const auto start = [&](Parameters... converted) {
    return cudaLaunchKernelEx(&cuda, kernel, detail::with_kernel(converted, note)...);
  };
  detail::must(start(std::forward<Arguments>(arguments)...), "launch the kernel");
}

}  // namespace warpdog
