#include "instrumentation/board/habits.hpp"

#include <fmt/core.h>

#include <warpdog/layout/access.hpp>

#include "instrumentation/board/kernels.hpp"

namespace warpdog::board {
namespace {

Lock lock_of(layout::lock lock, const Directory& objects) {
  for (const auto& [index, object] : objects) layout::identify(lock, object, object.address);
  return {lock.id, layout::read_text(lock.name)};
}

}  // namespace

Habits read_habits(const layout::board& board) {
  Habits habits{.device = device_of(board.machine)};
  const Directory objects = read_directory(board);
  for (const layout::nesting& shared : board.nestings) {
    const layout::nesting entry = shared;
    if (entry.who == 0) break;
    const Nesting nesting{lock_of(entry.gate, objects),
                          lock_of(entry.outer, objects),
                          lock_of(entry.inner, objects),
                          read_site(board, entry.outer_where),
                          read_site(board, entry.where),
                          layout::actor::block::get(entry.who),
                          known_kernel(board, entry.kernel % layout::max_kernels).name};
    if (nesting.outer.id != 0 && nesting.inner.id != 0) habits.nestings.push_back(nesting);
  }
  if (habits.nestings.size() == layout::max_nestings)
    habits.notes.push_back(
        fmt::format("the order of only the first {} pairs of locks was checked", layout::max_nestings));
  for (const layout::gathering entry : board.gatherings) {
    const auto grid = unpack_extent(entry.grid, index_limit), block = unpack_extent(entry.block, 1025);
    if (!grid || !block || entry.members >= index_limit) break;
    Kernel kernel = known_kernel(board, layout::reply::kernel::get(entry.extras));
    std::tie(kernel.grid, kernel.block, kernel.shared_bytes) =
        std::tuple(*grid, *block, layout::reply::shared_bytes::get(entry.extras));
    habits.gatherings.push_back({kernel, static_cast<Index>(entry.members), read_site(board, entry.where)});
  }
  return habits;
}

}  // namespace warpdog::board
