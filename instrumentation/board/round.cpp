#include "instrumentation/board/round.hpp"

#include <warpdog/layout/access.hpp>
#include <warpdog/layout/objects.hpp>

#include "instrumentation/board/history.hpp"
#include "instrumentation/board/primitives.hpp"

namespace warpdog::board {
namespace {

using layout::kind;

Primitive primitive_of(kind type) {
  switch (type) {
    case kind::latch: return Primitive::latch;
    case kind::mutex: return Primitive::mutex;
    case kind::semaphore: return Primitive::semaphore;
    case kind::turnstile: return Primitive::turnstile;
    case kind::predicate: return Primitive::wait_until;
    case kind::block_barrier: return Primitive::checked_barrier;
    default: return Primitive::grid_barrier;
  }
}

void read_primitive(const Round& round, const Group& group, PrimitiveId id, Launches& launches, BoardWait& wait) {
  const Answer& first = *group.front();
  const layout::object& object = round.objects.at(id.object);
  if (first.type != kind::predicate) {
    wait.name = layout::read_text(object.name);
    if (object.count > 1) wait.element = id.element;
  } else if (const auto overtaken = round.overtaken.find(id); overtaken != round.overtaken.end()) {
    wait.overtaken = overtaken->second;
  }
  const auto copy = round.copies.find(id);
  if (copy == round.copies.end()) return;
  wait.history = history_of(round.board, object, first.peers, copy->second);
  const Duration quiet = round.quiet.at(id);
  wait.time.still = std::min(wait.time.waited, quiet);
  // Only a holder that held from before its ledger was read until after can be judged by that ledger.
  if (quiet != Duration::zero() && (copy->second.at(0) & layout::poison) == 0)
    wait.state = state_of(round, group, object, copy->second, launches);
}

BoardWait wait_of(const Round& round, const Group& group, Launches& launches) {
  const Answer& first = *group.front();
  BoardWait wait{.launch = launches.of_waiter(first),
                 .primitive = primitive_of(first.type),
                 .id = first.element,
                 .name = first.type == kind::predicate ? layout::read_string(round.board, first.name) : "",
                 .site = read_site(round.board, first.where)};
  for (const Answer* answer : group) {
    wait.waiters.push_back(answer->waiter);
    wait.time.waited = wait.time.still = std::max(wait.time.waited, layout::waited(answer->since, round.now));
  }
  if (first.element)
    read_primitive(round, group, *first.element, launches, wait);
  else if (first.type == kind::block_barrier)
    wait.state = Divergence{
        first.wanted, round.dismissed.contains(first.wanted) || round.dismissed.size() < layout::hub::max_dismissed};
  else if (const Ranges signallers = blocks_of(first.peers); !signallers.empty())
    wait.state = DeclaredSignallers{signallers, first.peers.count == 1};
  return wait;
}

}  // namespace

Device device_of(const layout::machine machine) {
  return {layout::read_text(machine.name), machine.is_cpu_executor != 0, machine.sms,
          machine.threads_per_sm,          machine.blocks_per_sm,        machine.shared_per_sm};
}

DeviceView view_of(const Round& round) {
  DeviceView view{.evidence = Evidence::board,
                  .device = device_of(round.board.machine),
                  .time = round.time,
                  .silent = round.silent_job};
  Launches launches(round, view);

  std::map<std::tuple<LaunchKey, word, kind, std::optional<PrimitiveId>, word, Peers, word>, Group> groups;
  for (const Answer& answer : round.waiters) {
    // Those who queue at a turnstile want different turns, but wait for the same one.
    const word wanted = answer.type == kind::turnstile ? 0 : answer.wanted;
    groups[{answer.launch, answer.where, answer.type, answer.element, answer.name, answer.peers, wanted}].push_back(
        &answer);
  }
  for (const auto& [key, group] : groups) view.waits.push_back(wait_of(round, group, launches));

  if (!round.has_all_waiters) view.note({Gap::Kind::waiters_unlisted, layout::max_answers});
  if (!round.has_all_copies) view.note({Gap::Kind::primitives_unread, layout::max_items, layout::max_runs});
  if (std::ranges::any_of(view.waits, [](const BoardWait& wait) { return wait.site.file.empty(); }))
    view.note({Gap::Kind::names_missing, layout::max_strings});
  return view;
}

}  // namespace warpdog::board
