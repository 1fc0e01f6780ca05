#include "instrumentation/board/history.hpp"

#include <warpdog/layout/objects.hpp>

namespace warpdog::board {
namespace {

using layout::kind;
namespace history = layout::history;

struct Entry {
  word when;
  Index number, position;
  history::event type;
  word who, where;

  // The clock is coarse. Within one tick, positions are in the order of their events.
  auto operator<=>(const Entry&) const = default;
};

PrimitiveEvent event_of(const layout::board& board, const Entry& entry, kind type) {
  using Kind = PrimitiveEvent::Kind;
  const Kind what = entry.type == history::event::acquired   ? Kind::acquired
                    : entry.type == history::event::released ? Kind::released
                                                             : Kind::counted_down;
  const bool has_number = type == kind::turnstile || what == Kind::counted_down;
  return {what, layout::actor::block::get(entry.who), thread_of(entry.who),
          has_number ? std::optional(entry.number) : std::nullopt, read_site(board, entry.where)};
}

// To save time in a hand-over, whoever is next in line writes its `acquired` entry while it still waits. This drops
// the entry of the one who is still waiting, and moves each other one to just after the release that let it in.
// Turns are numbered modulo `period`.
std::vector<Entry> as_they_happened(const std::vector<Entry>& noted, Index current, word period) {
  const auto release_of = [&](word number) {
    const auto found = std::ranges::find_if(noted, [&](const Entry& entry) {
      return entry.type == history::event::released && entry.number == number % period;
    });
    return found != noted.end() ? found->when : 0;
  };
  std::vector<Entry> entries;
  for (Entry entry : noted) {
    if (entry.type == history::event::acquired) {
      const word end = release_of(entry.number);
      const bool is_over = end > entry.when;
      if (!is_over && entry.number == (current + word{1}) % period) continue;
      entry.when = std::max(entry.when, release_of(entry.number + period - 1) + 1);
      if (is_over) entry.when = std::min(entry.when, end);
    }
    entries.push_back(entry);
  }
  return entries;
}

}  // namespace

std::vector<PrimitiveEvent> history_of(const layout::board& board, const layout::object& object, Peers peers,
                                       const Copy& copy) {
  std::vector<Entry> entries;
  for (Index at = history::start; at < layout::table; at += history::entry_words)
    if (const word what = copy.at(at + history::what); what != 0)
      entries.push_back({copy.at(at + history::when), history::number::get(what), at,
                         static_cast<history::event>(history::type::get(what)), copy.at(at + history::who),
                         copy.at(at + history::where)});
  std::vector<PrimitiveEvent> events;
  if (object.resets != 0 && entries.size() < history::length) events.push_back({PrimitiveEvent::Kind::reset_by_host});
  if (object.type == kind::mutex)
    entries = as_they_happened(entries, static_cast<Index>(copy.at(0) / layout::step), history::number::max + 1);
  else if (object.type == kind::turnstile && peers.stride == 1 && peers.count > 2)
    entries = as_they_happened(entries, layout::turnstile::passed::get(copy.at(0)), peers.count);
  std::ranges::sort(entries);
  for (const Entry& entry : entries) events.push_back(event_of(board, entry, object.type));
  return events;
}

}  // namespace warpdog::board
