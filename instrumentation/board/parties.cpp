#include "instrumentation/board/parties.hpp"

#include <fmt/core.h>

#include <warpdog/layout/objects.hpp>

#include "instrumentation/phrases.hpp"

namespace warpdog::board {
namespace {

using layout::kind;
using Role = Party::Role;

// The holder of a mutex is whoever took the ticket that is being served.
std::optional<word> mutex_holder(const Copy& copy) {
  namespace history = layout::history;
  const auto serving = static_cast<Index>(copy.at(0) / layout::step);
  const Index entry = history::start + 2 * serving % history::length * history::entry_words;
  const word acquired = history::type::put(static_cast<word>(history::event::acquired)) | history::number::put(serving);
  return copy.at(entry + history::what) == acquired ? std::optional(copy.at(entry + history::who)) : std::nullopt;
}

class Reader {
 public:
  const Evidence& evidence;
  const Answer& waiter;
  const layout::object& object;
  const Copy& copy;
  Kernels& kernels;
  Wait& wait;

  void barrier() const {
    namespace state = layout::barrier;
    const Index members = waiter.peers.count;
    const Ranges all = blocks_of_ranks(span(0, std::min(members, index_limit)));
    wait.round = static_cast<Index>(waiter.wanted);
    wait.closed = !all.empty();
    if (const Answer* other = dissenter()) {
      wait.parties = {{wait.kernel, all & span(0, kernel().grid.size()), Role::done},
                      {kernels.of_waiter(*other), span(0, other->grid.size()), Role::done}};
      wait.miscount = other->launch != waiter.launch ? "two kernels use it at once"
                      : other->peers != waiter.peers
                          ? "its blocks disagree about who the members are"
                          : "its blocks are in different rounds, so it was left in mid-round";
      return;
    }

    const word counts = copy.at(0);
    const bool is_sharded = state::is_sharded(members, object.parameter, evidence.board.machine.is_cpu_executor != 0);
    bool has_drops = state::gone::get(counts) != 0;
    for (Index shard = 0; is_sharded && shard < state::shards; ++shard)
      has_drops |= state::gone::get(copy.at(state::shard(shard))) != 0;
    Ranges arrived, one_behind;
    copy.for_each_run(state::arrivals, std::min(members, object.parameter), [&](Interval ranks, word entry) {
      const bool in_this_round = state::arrival::nth::get(entry) == waiter.wanted &&
                                 state::arrival::round::get(entry) == state::round::get(counts);
      const bool dropped = state::arrival::dropped::get(entry) != 0 && has_drops;
      if (state::arrival::launch::get(entry) != waiter.launch.launch) return;
      if (in_this_round || dropped)
        arrived += ranks;
      else if (state::arrival::nth::get(entry) + word{1} == waiter.wanted)
        one_behind += ranks;
    });
    if (!one_behind.empty())
      wait.history.push_back(
          {fmt::format("{} arrived in round {}", indices_text("block", blocks_of_ranks(one_behind), kernel().grid),
                       waiter.wanted - 1),
           {}});
    // The first member's weight makes up for the others' being one.
    Index counted = state::arrived::get(counts) + state::gone::get(counts);
    if (contains(arrived, 0) && members <= state::full) counted -= std::min(counted, state::full - members);
    if (is_sharded) counted = static_cast<Index>(count(arrived));
    wait.progress = fmt::format("{} of {} arrived", counted, members);

    // Members past the table leave no note, so an exit says nothing about them, unless the count is all explained.
    Ranges missing = all - blocks_of_ranks(arrived);
    if (counted != count(arrived))
      missing &= blocks_of_ranks(span(0, std::min(members, object.parameter))) + kernel().not_started;
    if (const Ranges beyond = all - span(0, kernel().grid.size()); !beyond.empty()) {
      wait.parties = {{wait.kernel, all - beyond, Role::done}};
      wait.miscount = fmt::format("{} of its members are outside the grid", count(beyond));
    } else if (!missing.empty()) {
      wait.parties = {{wait.kernel, missing}};
      wait.needs_all = true;
    } else {
      wait.parties = {{wait.kernel, blocks_of_ranks(arrived), Role::done},
                      {wait.kernel, all - blocks_of_ranks(arrived), Role::may}};
      wait.miscount = "every member has arrived, yet the round goes on, so an earlier launch left it in mid-round";
    }
  }

  void latch() const {
    const word counted = copy.at(0) / layout::step;
    wait.progress = fmt::format("counted down {} of {}", counted, object.parameter);
    wait.closed = object.closed != 0;
    Ranges counters;
    copy.for_each_run(layout::table, kernel().grid.size(), [&](Interval blocks, word entry) {
      if (LaunchId::of(entry) == waiter.launch) counters += blocks;
    });
    const Ranges others = span(0, kernel().grid.size()) - counters;
    Ranges absent = others;
    for (const Answer& other : evidence.waiters)
      if (other.element == waiter.element && other.launch == waiter.launch) absent -= other.waiter.block;
    // The blocks that have not counted are to blame if there are just as many as counts are missing.
    const bool explained =
        wait.closed && counted + count(absent) == object.parameter && kernel().grid.size() <= layout::latch::capacity;
    wait.parties = {{wait.kernel, absent, explained ? Role::owes : Role::may, Party::Acts::by_any_thread},
                    {wait.kernel, counters + (others - absent), Role::done, Party::Acts::by_any_thread}};
    if (wait.closed || others.empty())
      wait.miscount = fmt::format("it expects {}, and the grid has counted down {}", object.parameter, counted);
  }

  void mutex() const {
    const auto holder = mutex_holder(copy);
    if (!holder) return;
    wait.parties = {kernels.holder(*holder)};
    wait.needs_all = true;
    wait.closed = true;
  }

  void semaphore() const {
    const std::vector<word> holders = actors_in(object, copy);
    wait.progress = fmt::format("0 of {} permits free", object.parameter);
    if (holders.size() != object.parameter) return;
    wait.closed = object.closed != 0;
    for (const word holder : holders)
      wait.parties.push_back(kernels.holder(holder, wait.closed ? Role::owes : Role::may));
    if (wait.closed && holders.empty()) wait.miscount = "only holders release it, and it has no permits to hold";
  }

  void turnstile() const {
    const auto [mapping, members, width] = waiter.peers;
    const Index passed = layout::turnstile::passed::get(copy.at(0));
    if (width == 0 || width > layout::turnstile::seats || members >= index_limit || passed >= members) return;
    const Index row = passed - passed % width;
    const bool is_mapped_alike = std::ranges::all_of(evidence.waiters, [&](const Answer& other) {
      return other.element != waiter.element || other.peers == waiter.peers;
    });
    wait.round = row / width;
    wait.progress = fmt::format("{} of {} have passed", passed, members);
    for (Index member = row; member < std::min(row + width, members); ++member)
      if (const auto party = due(member, is_mapped_alike)) wait.parties.push_back(*party);
    wait.needs_all = wait.closed = !wait.parties.empty();
  }

 private:
  [[nodiscard]] const Kernel& kernel() const { return kernels.at(wait.kernel); }

  // A waiter at the same barrier that sees it differently.
  [[nodiscard]] const Answer* dissenter() const {
    const auto found = std::ranges::find_if(evidence.waiters, [&](const Answer& other) {
      return other.element == waiter.element &&
             (other.launch != waiter.launch || other.peers != waiter.peers || other.wanted != waiter.wanted);
    });
    return found != evidence.waiters.end() ? &*found : nullptr;
  }

  [[nodiscard]] Ranges blocks_of_ranks(const Ranges& ranks) const {
    const Peers peers = waiter.peers;
    Ranges blocks;
    for (const Interval& interval : ranks) {
      if (object.type == kind::grid_barrier)
        blocks += blocks_of(
            {peers.first + interval.lower() * peers.stride, interval.upper() - interval.lower(), peers.stride});
      else
        for (Index rank = interval.lower(); rank < std::min({interval.upper(), copy.size, layout::max_runs}); ++rank)
          blocks += layout::actor::block::get(copy.at(layout::barrier::roster(object.parameter) + rank));
    }
    return blocks;
  }

  // The block that must pass the turnstile as `member`, unless it has, or is not known.
  [[nodiscard]] std::optional<Party> due(Index member, bool is_mapped_alike) const {
    namespace state = layout::turnstile;
    const Index entry = layout::table + member % state::seats * 2;
    const word seat = copy.at(entry + 1);
    const auto stage = state::seat::member::get(seat) == member
                           ? static_cast<state::stage>(state::seat::stage::get(seat))
                           : state::stage::none;
    if (stage == state::stage::left &&
        state::seat::lap::get(seat) == (state::lap::get(copy.at(0)) & state::seat::lap::max))
      return std::nullopt;
    const Index mapping = is_mapped_alike ? waiter.peers.first : state::by_choice;
    if (mapping > state::workers) return worker_of(member, mapping - state::workers);
    if ((stage == state::stage::drawn && mapping == state::by_ticket) || stage == state::stage::holding)
      return kernels.holder(copy.at(entry));
    if (mapping == state::by_block && member < kernel().grid.size()) return Party{wait.kernel, only(member)};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Party> worker_of(Index member, Index workers) const {
    for (const auto& [element, grid] : evidence.copies) {
      const layout::object& list = evidence.objects.at(element.object);
      const word worker = grid.at(layout::barrier::roster(list.parameter) + member % workers);
      if (list.type != kind::resident_grid || worker == 0 || LaunchId::of(worker) != waiter.launch) continue;
      const Index block = layout::actor::block::get(worker);
      // A worker takes its logical blocks in rising order, and then waits for the end of the phase.
      const bool has_moved_on = std::ranges::any_of(evidence.waiters, [&, phase = element](const Answer& other) {
        return other.launch == waiter.launch && other.waiter.block == block &&
               (other.element == phase || (other.element == waiter.element && other.wanted > member));
      });
      return has_moved_on ? kernels.returned_logical_block(wait.kernel, member) : Party{wait.kernel, only(block)};
    }
    return std::nullopt;
  }
};

}  // namespace

std::vector<word> actors_in(const layout::object& object, const Copy& copy) {
  namespace state = layout::turnstile;
  std::vector<word> actors;
  if (object.type == kind::mutex) {
    if (const auto holder = mutex_holder(copy)) actors.push_back(*holder);
  } else if (object.type == kind::semaphore) {
    copy.for_each_run(layout::table, layout::max_runs, [&](Interval slots, word holder) {
      actors.insert(actors.end(), slots.upper() - slots.lower(), holder);
    });
  } else if (object.type == kind::turnstile) {
    actors.push_back(copy.at(layout::table + state::passed::get(copy.at(0)) % state::seats * 2));
  }
  return actors;
}

Ranges blocks_of(Peers peers) {
  constexpr Index most_scattered = 1U << 20;
  if (peers.count == 0 || peers.first + word{peers.count - 1} * peers.stride >= index_limit) return {};
  if (peers.stride == 1) return span(peers.first, peers.count);
  Ranges blocks;
  for (Index i = 0; i < peers.count && peers.count <= most_scattered; ++i) blocks += peers.first + i * peers.stride;
  return blocks;
}

void find_parties(const Evidence& evidence, const Answer& waiter, const layout::object& object, const Copy& copy,
                  Kernels& kernels, Wait& wait) {
  const Reader reader{evidence, waiter, object, copy, kernels, wait};
  switch (object.type) {
    case kind::latch: return reader.latch();
    case kind::mutex: return reader.mutex();
    case kind::semaphore: return reader.semaphore();
    case kind::turnstile: return reader.turnstile();
    default: return reader.barrier();
  }
}

}  // namespace warpdog::board
