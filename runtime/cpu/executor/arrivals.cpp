#include "arrivals.hpp"

#include <algorithm>

namespace warpdog::cpu {

bool Arrivals::History::may_be_taking_turns(unsigned block, unsigned threads_in_block, const ThreadSet& waiting) const {
  const auto has_come_again = [](const auto& entry) { return (entry.second.always & entry.second.now).any(); };
  if (phase >= 2 || std::ranges::any_of(attendance, has_come_again)) return false;
  // One phase is no pattern, unless the warps that have had no part in it are too few to take a turn.
  ThreadSet came;
  for (const auto& [sender, its] : attendance) {
    if (sender.block != block) return true;
    came |= its.always;
  }
  const ThreadSet involved = came | waiting, first_warp(~0U);
  std::size_t bystanders = 0;
  for (unsigned first = 0; first < threads_in_block; first += warpSize)
    if (((involved >> first) & first_warp).none()) bystanders += warpSize;
  return bystanders >= came.count();
}

void Arrivals::note(Key key, Sender sender, unsigned thread, word place) {
  History& history = histories_[key];
  auto line = std::ranges::find_if(history.lines,
                                   [&](const Line& each) { return each.place == place && each.sender == sender; });
  if (line == history.lines.end()) line = history.lines.insert(line, {sender, place, take_trace()});
  line->threads.set(thread);
  line->last_thread = thread;
  line->last_phase = history.phase;
  line->last_order = ++count_;
  history.attendance[sender].now.set(thread);
}

void Arrivals::note_passed_wait(Key key, unsigned thread) {
  if (const auto found = histories_.find(key); found != histories_.end()) found->second.onlookers.now.set(thread);
}

void Arrivals::end_phase(Key key) {
  History& history = histories_[key];
  for (auto& [sender, its] : history.attendance) its = {history.phase == 0 ? its.now : its.always & its.now, {}};
  if (history.phase != 0) history.onlookers.always &= history.onlookers.now;
  history.onlookers.now.reset();
  ++history.phase;
}

const Arrivals::History* Arrivals::history_of(Key key) const {
  const auto found = histories_.find(key);
  return found != histories_.end() ? &found->second : nullptr;
}

}  // namespace warpdog::cpu
