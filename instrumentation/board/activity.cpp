#include "instrumentation/board/activity.hpp"

#include <warpdog/layout/access.hpp>
#include <warpdog/layout/objects.hpp>

#include "instrumentation/board/kernels.hpp"

namespace warpdog::board {

void Activity::read_beats(const layout::board& board) {
  for (Index slot = 0; slot < layout::beat_slots; ++slot) {
    const word beat = layout::read(board.beats[slot]);
    if (beat == beats_[slot].value) continue;
    beats_[slot] = {beat, now_};
    moved_ = true;
  }
}

bool Activity::take_progress(const layout::board& board) {
  read_beats(board);
  return std::exchange(moved_, false);
}

void Activity::measure(Evidence& evidence) {
  read_beats(evidence.board);
  std::map<Element, Seen<Copy>> copies;
  for (const auto& [element, copy] : evidence.copies) {
    const auto before = copies_.find(element);
    const bool same = before != copies_.end() && before->second.value == copy;
    copies[element] = {copy, same ? before->second.since : now_};
    // The clock stands while the job is stopped, but a proof only needs two copies that are the same.
    evidence.quiet[element] = same ? std::max(now_ - before->second.since, Duration(1)) : Duration::zero();
    moved_ = moved_ || !same;
  }
  copies_ = std::move(copies);
  measure_blocks(evidence);
  measure_overtaking(evidence);
  if (moved_) note_progress();
  evidence.time = now_;
  evidence.job_silent = now_ - job_moved_;
}

void Activity::measure_blocks(Evidence& evidence) {
  std::set<std::pair<Index, Index>> waiting;
  for (const Answer& answer : evidence.waiters) waiting.emplace(answer.launch.watch, answer.waiter.block);
  std::map<std::pair<Index, Index>, Life> blocks;
  for (const auto& [element, ledger] : evidence.copies) {
    if (evidence.objects.at(element.object).type != layout::kind::watch) continue;
    for (const auto& [block, threads] : live_blocks(ledger)) {
      const std::pair key(element.object, block);
      const word record = ledger.at(layout::ledger::records + block);
      const auto before = blocks_.find(key);
      Life& life = blocks[key] =
          before != blocks_.end() && before->second.record == record ? before->second : Life{record, now_};
      // Getting out of a wait is a sign of life too.
      if (waiting.contains(key)) life.last_waited = now_;
      const Duration beat = beats_[layout::beat::slot(element.object, block)].since;
      evidence.silent[key] =
          now_ - std::max({life.changed, beat, waiting.contains(key) ? Duration() : life.last_waited});
    }
  }
  blocks_ = std::move(blocks);
}

void Activity::measure_overtaking(Evidence& evidence) {
  std::map<Element, word> refused;
  for (const Answer& waiter : evidence.waiters) {
    if (waiter.type != layout::kind::predicate || !waiter.element || !evidence.copies.contains(*waiter.element))
      continue;
    const word tickets = evidence.copies.at(*waiter.element).at(layout::tickets);
    const word at_first = tickets_when_refused_.try_emplace(*waiter.element, tickets).first->second;
    refused[*waiter.element] = at_first;
    evidence.overtaken[*waiter.element] = (tickets - at_first) / layout::step;
  }
  tickets_when_refused_ = std::move(refused);
}

}  // namespace warpdog::board
