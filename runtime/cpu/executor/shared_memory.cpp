#include "shared_memory.hpp"

#include <algorithm>
#include <string_view>

namespace warpdog::cpu {
namespace {

// Shared memory starts out undefined. Zeros would hide a kernel that relies on them.
constexpr std::byte undefined{0xA5};

std::byte* bytes_at(const volatile void* variable) { return static_cast<std::byte*>(const_cast<void*>(variable)); }

}  // namespace

std::vector<SharedMemory::Region>& SharedMemory::common() {
  static auto* const regions = new std::vector<Region>;
  return *regions;
}

std::byte* SharedMemory::dynamic_base() {
  alignas(1024) static std::byte arena[shared_per_block];
  return arena;
}

SharedMemory::SharedMemory(std::size_t dynamic_bytes) : regions_(common()) {
  if (dynamic_bytes != 0) regions_.push_back({dynamic_base(), std::vector(dynamic_bytes, undefined)});
}

void SharedMemory::add(const volatile void* variable, std::size_t bytes) {
  std::byte* at = bytes_at(variable);
  if (std::ranges::find(regions_, at, &Region::at) != regions_.end()) return;
  regions_.push_back({at, std::vector<std::byte>(bytes)});
  std::fill_n(at, bytes, undefined);
}

void SharedMemory::add_to_all(const volatile void* variable, std::size_t bytes) {
  common().push_back({bytes_at(variable), std::vector(bytes, undefined)});
}

bool SharedMemory::holds(const void* at) const {
  return std::ranges::any_of(
      regions_, [&](const Region& region) { return at >= region.at && at < region.at + region.contents.size(); });
}

void SharedMemory::save() {
  for (Region& region : regions_) std::copy_n(region.at, region.contents.size(), region.contents.begin());
}

std::size_t SharedMemory::hash() const {
  layout::word all = 0;
  for (const Region& region : regions_)
    all = layout::mix(all, std::hash<std::string_view>()(
                               {reinterpret_cast<const char*>(region.contents.data()), region.contents.size()}));
  return all;
}

void SharedMemory::restore() const {
  for (const Region& region : regions_) std::ranges::copy(region.contents, region.at);
}

}  // namespace warpdog::cpu
