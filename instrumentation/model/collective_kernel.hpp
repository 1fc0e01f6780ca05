// NCCL's kernels, known by their names.
#pragma once

#include <string_view>

namespace warpdog {

// "AllReduce" for ncclDevKernel_AllReduce_Sum_f32_RING_LL, mangled or not. Empty for a kernel that is not NCCL's.
inline std::string_view collective_run_by(std::string_view kernel) {
  constexpr std::string_view before = "Kernel_";
  if (kernel.starts_with("_Z")) kernel.remove_prefix(std::min(kernel.find_first_not_of("_Z0123456789"), kernel.size()));
  const std::size_t at = kernel.find(before);
  if (!kernel.starts_with("nccl") || at == std::string_view::npos) return {};
  kernel.remove_prefix(at + before.size());
  return kernel.substr(0, kernel.find_first_of("_(0123456789"));
}

inline bool is_collective(std::string_view kernel) { return !collective_run_by(kernel).empty(); }

}  // namespace warpdog
