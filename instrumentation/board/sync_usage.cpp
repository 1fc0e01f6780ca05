#include "instrumentation/board/sync_usage.hpp"

#include <warpdog/layout/access.hpp>

#include "instrumentation/board/launches.hpp"

namespace warpdog::board {
namespace {

Lock lock_of(layout::lock lock, const Directory& objects) {
  for (const auto& [index, object] : objects) layout::identify(lock, object, object.address);
  return {lock.id, layout::read_text(lock.name)};
}

}  // namespace

DeviceView read_sync_usage(const layout::board& board) {
  DeviceView view{.evidence = Evidence::board, .device = device_of(board.machine)};
  SyncUsage& usage = view.usage.emplace();
  const auto add_launch = [&](std::size_t entry) -> Launch& {
    Launch& launch = view.launches.emplace_back(known_kernel(board, entry % layout::max_kernels));
    launch.relation = Launch::Relation::earlier;
    return launch;
  };
  const Directory objects = read_directory(board);
  for (const layout::nesting& shared : board.nestings) {
    const layout::nesting entry = shared;
    if (entry.who == 0) break;
    const Lock outer = lock_of(entry.outer, objects), inner = lock_of(entry.inner, objects);
    if (outer.id == 0 || inner.id == 0) continue;
    usage.nestings.push_back({view.launches.size(), lock_of(entry.gate, objects), outer, inner,
                              read_site(board, entry.outer_where), read_site(board, entry.where),
                              layout::actor::block::get(entry.who)});
    add_launch(entry.kernel);
  }
  if (usage.nestings.size() == layout::max_nestings) view.note({Gap::Kind::lock_pairs_unchecked, layout::max_nestings});
  for (const layout::barrier_use entry : board.barrier_uses) {
    const auto grid = unpack_extent(entry.grid, index_limit);
    const auto block = unpack_extent(entry.block, most_threads_in_a_block + 1);
    if (!grid || !block || entry.members >= index_limit) break;
    usage.barriers.push_back({view.launches.size(), static_cast<Index>(entry.members), read_site(board, entry.where)});
    Launch& launch = add_launch(layout::reply::kernel::get(entry.extras));
    std::tie(launch.grid, launch.block, launch.shared_bytes) =
        std::tuple(*grid, *block, layout::reply::shared_bytes::get(entry.extras));
  }
  return view;
}

}  // namespace warpdog::board
