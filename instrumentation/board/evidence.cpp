#include "instrumentation/board/evidence.hpp"

#include <fmt/core.h>

#include <warpdog/layout/access.hpp>
#include <warpdog/layout/objects.hpp>

#include "instrumentation/board/history.hpp"
#include "instrumentation/board/parties.hpp"

namespace warpdog::board {
namespace {

using layout::kind;

Primitive primitive_of(kind type) {
  switch (type) {
    case kind::latch: return Primitive::latch;
    case kind::mutex: return Primitive::mutex;
    case kind::semaphore: return Primitive::semaphore;
    case kind::turnstile: return Primitive::turnstile;
    case kind::predicate: return Primitive::predicate;
    case kind::block_barrier: return Primitive::block_barrier;
    default: return Primitive::grid_barrier;
  }
}

void read_primitive(const Evidence& evidence, const Answer& waiter, Element element, Kernels& kernels, Wait& wait) {
  const layout::object& object = evidence.objects.at(element.object);
  if (waiter.type != kind::predicate)
    wait.name = layout::read_text(object.name) + (object.count > 1 ? fmt::format("[{}]", element.index) : "");
  const auto copy = evidence.copies.find(element);
  if (copy == evidence.copies.end()) return;
  wait.history = history_of(evidence.board, object, waiter.peers, copy->second);
  wait.quiet = evidence.quiet.at(element);
  // Only a holder that held from before its ledger was read until after can be judged by that ledger.
  if (wait.quiet != Duration::zero() && (copy->second.at(0) & layout::poison) == 0)
    find_parties(evidence, waiter, object, copy->second, kernels, wait);
  if (waiter.type != kind::predicate) return;
  // A predicate that tries a lock may have other ways to become true.
  wait.closed = false;
  if (const auto overtaken = evidence.overtaken.find(element); overtaken != evidence.overtaken.end())
    wait.overtaken = overtaken->second;
}

Wait wait_of(const Evidence& evidence, const std::vector<const Answer*>& group, Kernels& kernels) {
  const Answer& first = *group.front();
  Wait wait{.kernel = kernels.of_waiter(first),
            .primitive = primitive_of(first.type),
            .name = first.type == kind::predicate ? layout::read_string(evidence.board, first.name) : "",
            .site = read_site(evidence.board, first.where),
            .closed = first.type == kind::block_barrier,
            .divergence = first.type == kind::block_barrier ? first.wanted : 0,
            .quiet = Duration::max()};
  for (const Answer* answer : group) {
    wait.waiters.push_back(answer->waiter);
    wait.waited = std::max(wait.waited, layout::waited(answer->since, evidence.now));
  }
  if (first.element) {
    read_primitive(evidence, first, *first.element, kernels, wait);
  } else if (const Ranges signallers = blocks_of(first.peers); !signallers.empty()) {
    wait.parties = {{wait.kernel, signallers & span(0, first.grid.size()),
                     first.peers.count == 1 ? Party::Role::owes : Party::Role::may, Party::Acts::by_any_thread}};
    wait.closed = true;
  }
  return wait;
}

}  // namespace

Device device_of(const layout::machine machine) {
  return {layout::read_text(machine.name), machine.is_cpu_executor != 0, machine.sms,
          machine.threads_per_sm,          machine.blocks_per_sm,        machine.shared_per_sm};
}

Snapshot snapshot_of(const Evidence& evidence) {
  Snapshot snapshot{.evidence = "board",
                    .device = device_of(evidence.board.machine),
                    .time = evidence.time,
                    .job_silent = evidence.job_silent,
                    .has_all_waiters = evidence.has_all_waiters};
  Kernels kernels(evidence, snapshot);

  std::map<std::tuple<LaunchId, word, kind, std::optional<Element>, word, Peers, word>, std::vector<const Answer*>>
      groups;
  for (const Answer& answer : evidence.waiters) {
    // Those who queue at a turnstile want different turns, but wait for the same one.
    const word wanted = answer.type == kind::turnstile ? 0 : answer.wanted;
    groups[{answer.launch, answer.where, answer.type, answer.element, answer.name, answer.peers, wanted}].push_back(
        &answer);
  }
  for (const auto& [key, group] : groups) snapshot.waits.push_back(wait_of(evidence, group, kernels));

  const auto note = [&](bool applies, const std::string& text) {
    if (applies) snapshot.notes.push_back(text);
  };
  note(!evidence.has_all_waiters, fmt::format("some waiters are not listed: the board holds {}", layout::max_answers));
  note(!evidence.has_all_copies, fmt::format("some primitives were not read: the board holds {} of them, or {} words",
                                             layout::max_items, layout::max_runs));
  note(std::ranges::any_of(snapshot.waits, [](const Wait& wait) { return wait.site.file.empty(); }),
       fmt::format("some files and waits are not named: the board holds {} names", layout::max_strings));
  return snapshot;
}

}  // namespace warpdog::board
