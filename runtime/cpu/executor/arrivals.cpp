#include "arrivals.hpp"

#include <algorithm>

namespace warpdog::cpu {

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
