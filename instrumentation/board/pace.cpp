#include "instrumentation/board/pace.hpp"

#include <warpdog/layout/access.hpp>

namespace warpdog::board {

Pace PaceMeter::measure(const layout::board& board) {
  namespace beat = layout::beat;
  constexpr double ticks_per_second = 1e9 / (1 << beat::tick_shift);
  Pace pace;
  std::vector<double> rates;
  for (Index slot = 0; slot < layout::beat_slots; ++slot) {
    const layout::word now = layout::read(board.beats[slot]);
    if (now == 0) continue;
    const layout::word before = std::exchange(beats_[slot], now);
    if (before == now || !has_looked_) continue;
    ++pace.beating;
    // Steps that have gone down are those of a new launch.
    if (before != 0 && beat::tick::get(now) > beat::tick::get(before) &&
        beat::step::get(now) >= beat::step::get(before))
      rates.push_back((beat::step::get(now) - beat::step::get(before)) * ticks_per_second /
                      (beat::tick::get(now) - beat::tick::get(before)));
  }
  has_looked_ = true;
  std::ranges::sort(rates);
  if (!rates.empty()) pace.steps_per_second = rates[rates.size() / 2];
  return pace;
}

}  // namespace warpdog::board
