// Checks every __syncthreads() of a source file that is compiled with `-include warpdog/check_syncthreads.hpp`.
#pragma once

#define WARPDOG_CHECK_SYNCTHREADS

#include <warpdog/detail/checked_barrier.hpp>
#include <warpdog/owner.hpp>

namespace warpdog::detail {

// Unchanged kernels take no watch, so each source file has one in a device variable, set at the first launch.
class __attribute__((visibility("hidden"))) implicit_watches {
 public:
  static implicit_watches& instance() {
    // Never destroyed: kernels may run until the process ends.
    static auto* const only = new implicit_watches;
    return *only;
  }

  bool enlist(const watch* variable) {
    const std::lock_guard<std::mutex> guard(lock_);
    variables_.push_back(variable);
    return true;
  }

  // Sets the current device's watch in every source file that lacks it. An error here is only printed, so that the
  // launch goes on to report it as it would unchecked. A barrier that diverges without a watch still traps.
  void bind() noexcept {
    const std::lock_guard<std::mutex> guard(lock_);
    try {
      per_device& device = devices_[current_device()];
      if (device.bound == variables_.size()) return;
      const std::size_t first = std::exchange(device.bound, variables_.size());
      if (!device.owned) device.owned.emplace(0U);
      const watch handle = device.owned->get();
      const auto home = device_board::of_current_device();
      const device_scope scope(home->device());
      for (std::size_t i = first; i < variables_.size(); ++i)
        must(cudaMemcpyToSymbolAsync(static_cast<const void*>(variables_[i]), &handle, sizeof handle, 0,
                                     cudaMemcpyHostToDevice, home->stream()),
             "set a watch");
      must(cudaStreamSynchronize(home->stream()), "set a watch");
    } catch (const std::exception& failure) {
      if (!std::exchange(warned_, true)) std::fprintf(stderr, "%s\n", failure.what());
    }
  }

 private:
  struct per_device {
    std::optional<owner<watch>> owned;
    std::size_t bound = 0;
  };

  std::mutex lock_;
  std::vector<const watch*> variables_;
  std::map<int, per_device> devices_;
  bool warned_ = false;
};

static __device__ watch implicit_watch;
[[maybe_unused]] static const bool implicit_watch_enlisted = implicit_watches::instance().enlist(&implicit_watch);

[[maybe_unused]] static __device__ __forceinline__ int checked_syncthreads(bool vote, const char* function,
                                                                           site where = site::here()) {
  const barrier_result result = checked_barrier(implicit_watch, false, vote, where, function);
  if (result.cancelled) fail(implicit_watch, layout::misuse::poisoned, where);
  return static_cast<int>(result.votes);
}

}  // namespace warpdog::detail

// `kernel<<<...>>>` calls __cudaPushCallConfiguration first. The asm labels rename that call to warpdog_configure, so
// that the watches are set before any launch.
// NOLINTNEXTLINE(readability-redundant-declaration): it adds the label
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t, CUstream_st*) __asm__("warpdog_configure");
extern "C" unsigned warpdog_real_configure(dim3, dim3, size_t, CUstream_st*) __asm__("__cudaPushCallConfiguration");
extern "C" inline __attribute__((used, visibility("hidden"))) unsigned warpdog_configure(dim3 grid, dim3 block,
                                                                                         size_t shared,
                                                                                         CUstream_st* stream) {
  warpdog::detail::implicit_watches::instance().bind();
  return warpdog_real_configure(grid, block, shared, stream);
}

#define __syncthreads() static_cast<void>(::warpdog::detail::checked_syncthreads(false, __func__))
#define __syncthreads_count(...) ::warpdog::detail::checked_syncthreads((__VA_ARGS__) != 0, __func__)
#define __syncthreads_or(...) static_cast<int>(__syncthreads_count(__VA_ARGS__) != 0)
#define __syncthreads_and(...) static_cast<int>(__syncthreads_count(!(__VA_ARGS__)) == 0)
