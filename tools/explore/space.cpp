#include "tools/explore/space.hpp"

#include <vector>

namespace warpdog {
namespace {

using layout::schedule;
using layout::word;

word luck(word seed, std::size_t number, word purpose) {
  return layout::mix(layout::mix(layout::mix(1, seed), number), purpose) >> 8;
}

}  // namespace

word Space::room_on(word some_sms) const {
  return some_sms * std::min<word>(layout::usual_blocks_per_sm, layout::threads_per_sm / std::max<word>(threads, 1));
}

word Space::largest_room() const {
  constexpr word most_threads = 1 << 17;
  return std::clamp<word>(most_threads / std::max<word>(threads, 1), 1, std::clamp<word>(blocks, 1, layout::most_room));
}

schedule Space::shaken(schedule schedule, std::size_t number) const {
  constexpr word enough_delays[] = {3, 64, 1 << 20};
  schedule.seed = 1 + luck(seed, number, 1) % 999'999;
  schedule.delays = enough_delays[schedule.seed % 3];
  schedule.span = schedule.seed % 3 == 0 ? accesses : 0;
  if (schedule.starts != 0) schedule.starts = 2 + luck(seed, number, 2) % 999'999;
  return schedule;
}

schedule Space::at(std::size_t number) const {
  // More room than the usual machine's costs time, and shows little that it does not.
  const word usual_room = room_on(sms);
  const word crowded = adapts || !may_be_smaller ? 0 : std::min(std::max<word>(blocks, 1) - 1, usual_room);
  std::vector<schedule> plain;
  if (adapts && may_be_smaller) plain = {{.sms = 1}, {.sms = 3}};
  if (crowded > 0) plain.push_back({.room = 1});
  if (crowded > 1) plain.push_back({.room = crowded});
  plain.push_back({.sms = std::min(sms + 1, layout::most_sms)});
  for (std::size_t i = 0, count = plain.size(); i < count && !in_order; ++i) {
    plain.push_back(plain[i]);
    plain.back().starts = 1;
  }
  if (number < plain.size()) return plain[number];

  const auto draw = [&](word purpose, word bound) { return luck(seed, number, purpose) % bound; };
  schedule machine{.sms = sms};
  if (crowded > 0 && draw(3, 3) != 0)
    machine = {.room = 1 + draw(4, std::min(crowded, word{2} << draw(5, 8)))};
  else if (adapts && may_be_smaller)
    machine.sms = 1 + draw(4, sms + 1);
  machine.starts = in_order ? 0 : draw(6, machine.room != 0 ? 8 : 2);
  return shaken(machine, number);
}

}  // namespace warpdog
