#include "instrumentation/sampler/batch.hpp"

namespace warpdog::sampler {
namespace {

using sass::Bytes;
using Attributes = std::array<Bytes, 32>;

// Records come in the order device, SM, warp, lane, each followed by those of its attributes that its flags name.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  template <class Record>
  Record record(std::size_t size) {
    const auto found = sass::read<Record>(take(size), 0);
    if (!found) throw std::runtime_error("the driver's records are shorter than expected");
    return *found;
  }

  Attributes attributes(const api::RecordSizes& sizes, api::U32 flags) {
    Attributes found;
    for (std::size_t bit = 0; bit < found.size(); ++bit)
      if ((flags >> bit & 1) != 0) found[bit] = take(sizes.attributes[bit]);
    return found;
  }

 private:
  Bytes take(std::size_t size) {
    if (size > rest_.size()) throw std::runtime_error("the driver's list of warps is cut off");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  Bytes rest_;
};

BatchedWarp read_warp(Cursor& cursor, const api::BatchSizes& sizes, WarpId id) {
  const auto record = cursor.record<api::WarpRecord>(sizes.warp.size);
  const Attributes attributes = cursor.attributes(sizes.warp, record.attributes);
  BatchedWarp warp{id, record.grid, extent_of(record.block), extent_of(record.first_thread),
                   sass::read<api::Dim3>(attributes[api::cluster_index], 0).value_or(api::Dim3{})};
  const Index exception = sass::read<Index>(attributes[api::warp_exception], 0).value_or(0);
  for (Index lane = 0; lane < warp_size; ++lane) {
    if ((record.valid_lanes >> lane & 1) == 0) continue;
    warp.lanes.push_back({cursor.record<Address>(sizes.lane.size), lane, exception});
    if ((record.attributes >> api::lane_attributes & 1) != 0)
      cursor.attributes(sizes.lane, cursor.record<api::U32>(sizeof(api::U32)));
  }
  return warp;
}

}  // namespace

bool shows_a_fault(Bytes answer) {
  Cursor cursor(answer);
  const auto sizes = cursor.record<api::BatchSizes>(sizeof(api::BatchSizes));
  const Attributes of_device =
      cursor.attributes(sizes.device, cursor.record<api::DeviceRecord>(sizes.device.size).attributes);
  return std::ranges::any_of(of_device[api::faulted_sms], [](char bits) { return bits != 0; });
}

std::vector<BatchedWarp> read_batch(Bytes answer, api::U32 device, api::U32 sms) {
  constexpr api::U32 most_warps = 64, bits = 8;
  Cursor cursor(answer);
  const auto sizes = cursor.record<api::BatchSizes>(sizeof(api::BatchSizes));
  const Bytes active =
      cursor.attributes(sizes.device, cursor.record<api::DeviceRecord>(sizes.device.size).attributes)[api::active_sms];
  std::vector<BatchedWarp> warps;
  for (api::U32 sm = 0; sm < sms; ++sm) {
    if ((sass::read<std::uint8_t>(active, sm / bits).value_or(0) >> sm % bits & 1) == 0) continue;
    const auto record = cursor.record<api::SmRecord>(sizes.sm.size);
    cursor.attributes(sizes.sm, record.attributes);
    for (api::U32 warp = 0; warp < most_warps; ++warp)
      if ((record.valid_warps >> warp & 1) != 0) warps.push_back(read_warp(cursor, sizes, {device, sm, warp}));
  }
  std::erase_if(warps, [](const BatchedWarp& warp) { return warp.lanes.empty(); });
  return warps;
}

}  // namespace warpdog::sampler
