// The names and occupancies of the kernels that have been launched.
#pragma once

#include <atomic>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>

#include "instrumentation/launches/driver.hpp"

namespace warpdog::launches {

// What the driver needs to work out an occupancy.
struct KernelUse {
  Handle function = nullptr;  // null for a graph
  const void* context = nullptr;
  std::uint32_t threads = 0, shared_bytes = 0;

  auto operator<=>(const KernelUse&) const = default;
};

struct KnownKernel {
  KnownKernel(const KernelUse& its_use, const char* its_name) : use(its_use), name(its_name) {}
  bool operator<(const KnownKernel& other) const { return std::tie(use, name) < std::tie(other.use, other.name); }

  KernelUse use;
  std::string name;
  mutable std::atomic<std::uint32_t> sms = 0, blocks_per_sm = 0;  // zero while unknown
};

// In the kernel's context. The driver may make it wait, so no lock may be held.
[[gnu::cold, gnu::noinline]] inline void ask_for_occupancy(const KnownKernel& kernel, const Driver& driver) {
  constexpr int multiprocessor_count = 16;
  const KernelUse& use = kernel.use;
  int device = 0, sms = 0, blocks = 0;
  if (use.function == nullptr || driver.current_device(&device) != success ||
      driver.device_attribute(&sms, multiprocessor_count, device) != success ||
      driver.occupancy(&blocks, use.function, static_cast<int>(use.threads), use.shared_bytes) != success)
    return;
  kernel.sms = sms;
  kernel.blocks_per_sm = blocks;
}

// It is not thread-safe.
class KnownKernels {
 public:
  struct Found {
    const KnownKernel* kernel;  // it lives as long as this object
    bool is_new;
  };

  Found of(const KernelUse& use, const Driver& driver) {
    Recent& recent = recent_[Hash()(use) >> (64 - place_bits)];
    if (recent.use == use && recent.kernel != nullptr) [[likely]]
      return {recent.kernel, false};
    const Found found = look_up(use, driver);
    recent = {use, found.kernel};
    return found;
  }

  // After an unload, a handle may come back for another kernel.
  void forget_handles() {
    recent_ = {};
    by_use_.clear();
  }

 private:
  struct alignas(32) Recent {
    KernelUse use;
    const KnownKernel* kernel = nullptr;
  };
  struct Hash {
    word operator()(const KernelUse& use) const {
      constexpr word golden_ratio = 0x9E3779B97F4A7C15;
      return (reinterpret_cast<word>(use.function) + (word{use.threads} << 32) + use.shared_bytes) * golden_ratio;
    }
  };
  static constexpr int place_bits = 7;
  // Past this many, further uses are known only by their names.
  static constexpr std::size_t most_uses = 16'384;

  [[gnu::noinline]] Found look_up(const KernelUse& use, const Driver& driver) {
    if (const auto known = by_use_.find(use); known != by_use_.end()) return {known->second, false};
    const char* name = use.function == nullptr ? "a CUDA graph" : "";
    if (use.function != nullptr && driver.function_name(&name, use.function) != success &&
        driver.kernel_name(&name, use.function) != success)
      name = "";
    if (by_use_.size() == most_uses) by_use_.clear();
    const KernelUse kept = all_.size() < most_uses || all_.contains({use, name}) ? use : KernelUse{};
    return {by_use_[use] = &*all_.emplace(kept, name).first, true};
  }

  // A look into the map misses the cache three times, and one into this table once.
  std::array<Recent, 1 << place_bits> recent_{};
  std::unordered_map<KernelUse, const KnownKernel*, Hash> by_use_;
  std::set<KnownKernel> all_;
};

}  // namespace warpdog::launches
