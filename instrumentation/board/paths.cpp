#include "instrumentation/board/paths.hpp"

#include <warpdog/layout/access.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::board {
namespace {

namespace path = layout::barrier::path;
using Path = std::array<word, path::slots>;

Path path_of(const Copy& barrier, Index capacity, Index members, Index rank) {
  Path sums{};
  for (Index slot = 0; slot < path::slots; ++slot)
    sums[slot] = barrier.at(layout::barrier::paths(capacity) + slot * members + rank);
  return sums;
}

// The line that makes `difference` in this slot all by itself. It is found by trying the lines of the files that the
// board knows.
std::optional<Site> line_behind(const layout::board& board, Index slot, word difference) {
  constexpr Index most_lines = 32'768;
  for (const layout::string& file : board.strings) {
    const word key = layout::read(file.key);
    for (Index line = slot; key != 0 && line < most_lines; line += path::slots)
      if (path::arrivals::get(difference) * path::step(key, line) == difference)
        return Site{layout::read_text(file.text), line};
  }
  return std::nullopt;
}

}  // namespace

PathComparison compare_paths(const layout::board& board, const Copy& barrier, Index capacity, Index members,
                             const std::vector<Index>& waiters, word where, const Ranges& behind) {
  // More than any device holds. It bounds the work that a damaged board can cause.
  constexpr Index most_members = 16'384;
  if (members > std::min(capacity, most_members) || std::ranges::max(waiters) >= members || behind.empty()) return {};
  std::map<Path, Index> followers;
  for (const Interval& ranks : behind& span(0, members))
    for (Index rank = ranks.lower(); rank < ranks.upper(); ++rank)
      ++followers[path_of(barrier, capacity, members, rank)];
  if (followers.empty()) return {};
  const Path& theirs = std::ranges::max_element(followers, {}, [](const auto& entry) { return entry.second; })->first;

  const Index line = layout::place::line::get(where);
  PathComparison comparison{.is_alone = true};
  for (const Index waiter : waiters) {
    Path before = path_of(barrier, capacity, members, waiter);
    before[line % path::slots] -= path::step(layout::place::file::wide(where), line);
    if (before == theirs) return {};
    comparison.is_alone &= !followers.contains(before);
  }

  const Path own = path_of(barrier, capacity, members, waiters.front());
  const auto lead = [&](Index slot) {
    return static_cast<std::int32_t>(path::arrivals::get(own[slot] - theirs[slot]));
  };
  Index widest = 0;
  for (Index slot = 1; slot < path::slots; ++slot)
    if (lead(slot) > lead(widest)) widest = slot;
  if (lead(widest) <= 0) return comparison;
  if (const auto site = line_behind(board, widest, own[widest] - theirs[widest]))
    comparison.surplus = {*site, static_cast<Index>(lead(widest))};
  return comparison;
}

}  // namespace warpdog::board
