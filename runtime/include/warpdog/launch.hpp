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
  // For a kernel with __cluster_dims__, and otherwise zero. A cluster needs SMs of one group, so some may stay unused.
  unsigned cluster_size = 0, clusters = 0;

  [[nodiscard]] unsigned blocks() const { return cluster_size != 0 ? clusters * cluster_size : sms * blocks_per_sm; }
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

// Fills in the clusters of `room`, if the kernel was compiled with a size for them.
inline void count_clusters([[maybe_unused]] const void* kernel, [[maybe_unused]] const cudaFuncAttributes& attributes,
                           [[maybe_unused]] dim3 block, [[maybe_unused]] std::size_t shared_bytes,
                           [[maybe_unused]] occupancy& room) {
#if !defined(WARPDOG_CPU) && CUDART_VERSION >= 11080
  if (attributes.requiredClusterWidth <= 0 || room.blocks_per_sm == 0) return;
  const auto side = [](int blocks) { return static_cast<unsigned>(std::max(blocks, 1)); };
  const dim3 cluster(side(attributes.requiredClusterWidth), side(attributes.requiredClusterHeight),
                     side(attributes.requiredClusterDepth));
  // The grid must be made of whole clusters. It has more than can fit, so that it is not the limit itself.
  const dim3 grid(cluster.x * room.blocks(), cluster.y, cluster.z);
  const cudaLaunchConfig_t config{grid, block, shared_bytes, nullptr, nullptr, 0};
  int clusters = 0;
  must(cudaOccupancyMaxActiveClusters(&clusters, kernel, &config), "count the clusters that fit");
  room.cluster_size = cluster.x * cluster.y * cluster.z;
  room.clusters = static_cast<unsigned>(clusters);
#endif
}

inline std::string text_of(const occupancy& room) {
  const std::string parts = room.blocks() != room.sms * room.blocks_per_sm
                                ? std::to_string(room.clusters) + " clusters of " + std::to_string(room.cluster_size)
                                : std::to_string(room.sms) + " SMs x " + std::to_string(room.blocks_per_sm) +
                                      ", limited by " + name_of(room.limited_by);
  return std::to_string(room.blocks()) + " (" + parts + ")";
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
  occupancy room{detail::device_attribute(cudaDevAttrMultiProcessorCount), fit, limit};
  detail::count_clusters(function, attributes, block, shared_bytes, room);
  return room;
}

// Throws launch_error if residency is required and the grid does not fit, and error if CUDA refuses the launch.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const launch_config& config, Arguments&&... arguments) {
  const occupancy room = occupancy_of(kernel, config.block, config.shared_bytes);
  const unsigned long long wanted = 1ULL * config.grid.x * config.grid.y * config.grid.z;
  if (config.together == residency::required && wanted > room.blocks())
    throw launch_error(
        std::to_string(wanted) + " blocks cannot be resident together: this device holds " + detail::text_of(room),
        room.blocks());

#ifdef WARPDOG_CHECK_SYNCTHREADS
  detail::implicit_watches::instance().bind();
#endif
  unsigned note = 0;
  if (const auto board = detail::device_board::of_current_device(false); board && room.blocks_per_sm != 0)
    note = board->note_kernel(detail::kernel_name(reinterpret_cast<const void*>(kernel)), room.blocks_per_sm,
                              room.limited_by, room.clusters * room.cluster_size);
  const cudaLaunchConfig_t cuda{config.grid, config.block, config.shared_bytes, config.stream, nullptr, 0};
  const auto start = [&](Parameters... converted) {
    return cudaLaunchKernelEx(&cuda, kernel, detail::with_kernel(converted, note)...);
  };
  detail::must(start(std::forward<Arguments>(arguments)...), "launch the kernel");
}

}  // namespace warpdog
