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

bool SharedMemory::has(const std::byte* variable) const {
  return std::ranges::find(regions_, variable, &Region::at) != regions_.end();
}

void SharedMemory::reserve(Variable variable) {
  if (!has(variable.at)) regions_.push_back({variable.at, std::vector(variable.size, undefined)});
}

void SharedMemory::add(const volatile void* variable, std::size_t bytes) {
  std::byte* at = bytes_at(variable);
  if (has(at)) return;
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

std::optional<SharedMemory::Variable> SharedMemory::variable_around(const void* at) const {
  std::optional<Variable> found;
  // One variable may start where another ends.
  for (const Region& region : regions_)
    if (at >= region.at && at <= region.at + region.contents.size() && (!found || region.at > found->at))
      found = {region.at, region.contents.size()};
  return found;
}

std::byte* SharedMemory::saved(const void* at) {
  Region& region = *std::ranges::find(regions_, variable_around(at).value().at, &Region::at);
  return region.contents.data() + (static_cast<const std::byte*>(at) - region.at);
}

std::byte* SharedMemory::original_of(const void* saved_at) const {
  for (const Region& region : regions_)
    if (const std::byte* first = region.contents.data();
        saved_at >= first && saved_at <= first + region.contents.size())
      return region.at + (static_cast<const std::byte*>(saved_at) - first);
  return nullptr;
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
