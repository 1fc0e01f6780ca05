// The names and occupancies of the kernels that have been launched.
#pragma once

#include <atomic>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>

#include "instrumentation/interposer/driver.hpp"
#include "instrumentation/interposer/usually.hpp"

namespace warpdog::interposer {

// What the driver needs to work out an occupancy.
struct KernelUse {
  Handle function = nullptr;  // null for a graph
  const void* context = nullptr;
  std::uint32_t threads = 0, shared_bytes = 0;

  auto operator<=>(const KernelUse&) const = default;
  bool operator==(const KernelUse& other) const {
    return usually(function == other.function) && usually(context == other.context) &&
           usually(threads == other.threads) && usually(shared_bytes == other.shared_bytes);
  }
};

struct KnownKernel {
  KnownKernel(const KernelUse& its_use, const char* its_name, bool contextless)
      : use(its_use), name(its_name), is_contextless(contextless) {}
  bool operator<(const KnownKernel& other) const {
    return std::tie(use, name, is_contextless) < std::tie(other.use, other.name, other.is_contextless);
  }

  KernelUse use;
  std::string name;
  bool is_contextless;                                            // its handle is a CUkernel, and not a CUfunction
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

struct HashOfUse {
  word operator()(const KernelUse& use) const {
    constexpr word golden_ratio = 0x9E3779B97F4A7C15;
    return (reinterpret_cast<word>(use.function) + (word{use.threads} << 32) + use.shared_bytes) * golden_ratio;
  }
};

// It is not thread-safe.
class KnownKernels {
 public:
  struct Found {
    const KnownKernel* kernel;  // it lives as long as this object
    bool is_new;
  };

  Found of(const KernelUse& use, const Driver& driver) {
    if (const auto known = by_use_.find(use); known != by_use_.end()) return {known->second, false};
    const char* name = use.function == nullptr ? "a CUDA graph" : "";
    bool is_contextless = false;
    if (use.function != nullptr && driver.function_name(&name, use.function) != success) {
      is_contextless = driver.kernel_name(&name, use.function) == success;
      if (!is_contextless) name = "";
    }
    if (by_use_.size() == most_uses) by_use_.clear();
    const KernelUse kept = all_.size() < most_uses || all_.contains({use, name, is_contextless}) ? use : KernelUse{};
    return {by_use_[use] = &*all_.emplace(kept, name, is_contextless).first, true};
  }

  // After an unload, a handle may come back for another kernel.
  void forget_handles() { by_use_.clear(); }

 private:
  // Past this many, further uses are known only by their names.
  static constexpr std::size_t most_uses = 16'384;

  std::unordered_map<KernelUse, const KnownKernel*, HashOfUse> by_use_;
  std::set<KnownKernel> all_;
};

// Those that one thread has launched of late. A look here needs no lock, and misses the cache at most once.
class RecentKernels {
 public:
  struct alignas(64) Entry {
    KernelUse use;
    const KnownKernel* kernel = nullptr;
    Handle in_context = nullptr;  // its CUfunction, once that has been asked for
  };

  // Null if it is not here.
  [[nodiscard]] Entry* find(const KernelUse& use) {
    Entry& entry = entries_[place_of(use)];
    return usually(!is_stale_) && entry.use == use ? &entry : nullptr;
  }

  // These two need the lock of the known kernels, and the second may be called by any thread.
  void keep(const KernelUse& use, const KnownKernel* kernel) {
    if (is_stale_.exchange(false)) entries_ = {};
    entries_[place_of(use)] = {use, kernel};
  }
  void forget_handles() { is_stale_ = true; }

 private:
  static constexpr int place_bits = 9;
  static std::size_t place_of(const KernelUse& use) { return HashOfUse()(use) >> (64 - place_bits); }

  std::atomic<bool> is_stale_ = false;
  std::array<Entry, 1 << place_bits> entries_{};
};

}  // namespace warpdog::interposer
