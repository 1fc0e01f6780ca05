#include "state_dump.hpp"

#include <cstring>
#include <map>
#include <warpdog/layout/names.hpp>

#include <warpdog/layout/access.hpp>

#include "allocations.hpp"
#include "mbarrier.hpp"
#include "symbols.hpp"

namespace warpdog::cpu {
namespace {

using namespace layout::executor;

struct Whereabouts {
  std::string name;
  word address;
  bool is_open_to_the_host;
};

// In order, and joined where they touch.
std::vector<StartOrder::Piece> started_blocks(const Grid& grid) {
  if (grid.cluster_size() == 1) return grid.order.started();
  std::vector<word> blocks;
  for (const auto [first, count] : grid.order.started())
    for (word cluster = first; cluster < first + count; ++cluster)
      for (unsigned rank = 0; rank < grid.cluster_size(); ++rank) blocks.push_back(grid.block_of(cluster, rank));
  std::ranges::sort(blocks);
  std::vector<StartOrder::Piece> pieces;
  for (const word block : blocks) {
    if (pieces.empty() || pieces.back().first + pieces.back().count != block) pieces.push_back({block, 0});
    ++pieces.back().count;
  }
  return pieces;
}

std::uint32_t first_of_cluster(const Block& block) {
  const Grid& grid = block.grid;
  return grid.cluster_size() == 1 ? none : block.index - static_cast<unsigned>(grid.block_of(0, block.rank));
}

void write_lanes(const ThreadSet& threads, std::span<std::uint32_t> by_warp) {
  for (std::size_t warp = 0; warp < by_warp.size(); ++warp)
    by_warp[warp] = static_cast<std::uint32_t>((threads >> warp * warpSize & ThreadSet(~0U)).to_ulong());
}

class StateDumper {
 public:
  StateDumper(Scheduler& scheduler, std::span<const Grid* const> grids, state_dump& into)
      : scheduler_(scheduler),
        inspection_(*scheduler.inspection()),
        grids_(grids.first(std::min<std::size_t>(grids.size(), max_launches))),
        dump_(into) {
    dump_.is_whole = grids_.size() == grids.size() ? 1 : 0;
    dump_.launch_count = dump_.group_count = dump_.arrival_count = 0;
  }

  bool write() {
    for (const Grid* grid : grids_) add(*grid);
    for (const Block& block : scheduler_.resident()) list_waiters(block);
    for (Block& block : scheduler_.resident())
      if (index_of(block.grid.id) != none) add(block);
    return polls_the_host_;
  }

 private:
  struct Awaited {
    group first_waiter;
    ThreadSet by;
  };

  // False, and the dump is no longer whole, if a table is full.
  bool has_room(std::size_t used, std::uint32_t size) {
    if (used >= size) dump_.is_whole = 0;
    return used < size;
  }

  [[nodiscard]] std::uint32_t index_of(word launch) const {
    const auto found = std::ranges::find(grids_, launch, &Grid::id);
    return found != grids_.end() ? static_cast<std::uint32_t>(found - grids_.begin()) : none;
  }

  void add(const Grid& grid) {
    launch& entry = dump_.launches[dump_.launch_count++] = entry_of(grid);
    entry.first_range = ranges_;
    for (const auto [first, count] : started_blocks(grid))
      if (has_room(ranges_, max_ranges))
        dump_.ranges[ranges_++] = {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(count)};
    entry.range_count = ranges_ - entry.first_range;
  }

  [[nodiscard]] const Poll* poll_of(const Thread& thread) const { return inspection_.activity_of(thread).poll(); }

  void list_waiters(const Block& block) {
    for (const Thread& thread : block.threads)
      if (const Poll* poll = block.is_live(thread) ? poll_of(thread) : nullptr)
        waiters_[{poll->access.at, block.shared.holds(poll->access.at) ? &block : nullptr}].push_back(
            {&thread, poll->wanted});
  }

  void add(Block& block) {
    // If one thread polls in a loop that has a block barrier, the other threads in that loop wait for the same word. A
    // word of global memory is preferred, since a shared one mostly just passes the result on.
    const Poll* of_the_block = nullptr;
    for (const Thread& thread : block.threads)
      if (const Poll* poll = poll_of(thread); poll != nullptr && inspection_.activity_of(thread).has_met_its_block &&
                                              (of_the_block == nullptr || block.shared.holds(of_the_block->access.at)))
        of_the_block = poll;
    for (Thread& thread : block.threads) {
      if (!block.is_live(thread)) continue;
      group lanes{.launch = index_of(block.grid.id),
                  .block = block.index,
                  .sm = block.sm % machine().sms,
                  .warp = thread.index / warpSize,
                  .polled = none,
                  .cluster = first_of_cluster(block),
                  .has_arrived_in_cluster = static_cast<std::uint16_t>(thread.cluster_step == ClusterStep::arrived)};
      describe(thread, of_the_block, lanes);
      add_lane(lanes, thread.index % warpSize);
    }
    for (const auto& [key, awaited] : std::exchange(awaited_, {}))
      if (const Arrivals::History* history = block.arrivals.history_of(key)) add(*history, awaited, block);
  }

  // A history only explains, so one for which there is no room is left out, and the dump is still whole.
  void add(const Arrivals::History& history, const Awaited& awaited, const Block& block) {
    if (dump_.arrival_count + history.lines.size() > max_arrivals) return;
    const group& waiters = awaited.first_waiter;
    const bool knows_who_is_due =
        !history.may_be_taking_turns(block.index, static_cast<unsigned>(block.threads.size()), awaited.by);
    std::vector<Arrivals::Line> lines = history.lines;
    std::ranges::sort(lines, {}, &Arrivals::Line::last_order);
    for (const Arrivals::Line& line : lines) {
      arrivals& entry =
          dump_.arrivals[dump_.arrival_count++] = {.address = waiters.address,
                                                   .launch = waiters.launch,
                                                   .block = waiters.block,
                                                   .what = waiters.what,
                                                   .from_block = line.sender.block,
                                                   .place = place_of(line.trace),
                                                   .brings_bytes = line.sender.brings_bytes ? 1U : 0U,
                                                   .last_thread = line.last_thread,
                                                   .last_phase = static_cast<std::uint32_t>(line.last_phase)};
      write_lanes(line.threads, entry.lanes);
      write_lanes(knows_who_is_due ? history.due_from(line) : ThreadSet(), entry.due);
    }
  }

  void note_awaited(Arrivals::Key key, const Thread& thread, const group& lanes) {
    awaited_.try_emplace(key, Awaited{lanes, {}}).first->second.by.set(thread.index);
  }

  void describe_held(const Thread& thread, group& lanes) {
    switch (thread.held) {
      case Held::at_cluster_barrier: lanes.what = activity::cluster_barrier; return;
      case Held::at_grid_barrier: lanes.what = activity::grid_barrier; return;
      case Held::in_warp:
        lanes.what = activity::warp_sync;
        lanes.wanted = thread.warp_mask;
        lanes.knows_wanted = 1;
        return;
      default: break;
    }
    lanes.what = thread.block == scheduler_.diverged() ? activity::divergent_barrier : activity::block_barrier;
    lanes.address = thread.barrier.number;
    if (thread.barrier.threads == 0) return;
    lanes.seen = thread.block->arrived_at(thread.barrier.number);
    lanes.wanted = thread.barrier.threads;
    lanes.knows_wanted = 1;
    note_awaited({thread.barrier.number}, thread, lanes);
  }

  void describe_mbarrier(const Poll& poll, const Thread& thread, group& lanes) {
    Block& block = *thread.block;
    auto* at = static_cast<std::byte*>(const_cast<void*>(poll.access.at));
    word bits = 0;
    std::memcpy(&bits, scheduler_.bytes_of({&block, at}), sizeof bits);
    const Mbarrier state = Mbarrier::from(bits);
    const Whereabouts& where = whereabouts_of(at, true);
    lanes.what = activity::mbarrier;
    lanes.address = where.address;
    lanes.place = place_of(poll.trace);
    lanes.polled = word_of(poll, where, nullptr);
    lanes.wanted = static_cast<std::uint32_t>(poll.access.seen);
    lanes.knows_wanted = 1;
    lanes.expected = static_cast<std::uint32_t>(state.expected);
    lanes.pending = static_cast<std::uint32_t>(state.pending);
    lanes.bytes = static_cast<std::uint32_t>(std::abs(state.bytes));
    lanes.parity = state.parity;
    const Arrivals::History* history = block.arrivals.history_of({.mbarrier = at});
    lanes.may_be_behind = history != nullptr && history->may_have_lapped(block.index, thread.index) ? 1 : 0;
    note_awaited({.mbarrier = at}, thread, lanes);
  }

  void describe(Thread& thread, const Poll* of_the_block, group& lanes) {
    const Activity& sampled = inspection_.activity_of(thread);
    const Poll* poll = sampled.has_met_its_block && of_the_block != nullptr ? of_the_block : poll_of(thread);
    // A thread that has been sampled more often than this is going round a loop, and only passing through its barrier.
    constexpr word most_samples_if_held = 3;
    if (sampled.is_in_watched_wait) {
      lanes.what = activity::watched_wait;
      lanes.place = place_of(sampled.trace());
    } else if (thread.held != Held::no && (sampled.samples() <= most_samples_if_held || is_at_barriers_)) {
      describe_held(thread, lanes);
      lanes.place =
          lanes.what == activity::divergent_barrier && thread.barrier.file != nullptr
              ? place_of(std::vector<SourceLine>{{thread.barrier.file, static_cast<int>(thread.barrier.line)}})
              : place_of(scheduler_.trace_of(thread));
    } else if (poll != nullptr && poll->access.tests_mbarrier) {
      describe_mbarrier(*poll, thread, lanes);
    } else if (poll != nullptr) {
      describe(*poll, *thread.block, lanes);
    } else if (thread.stack_top == nullptr) {
      lanes.place = none;
    } else {
      lanes.place = place_of(sampled.samples() != 0 ? sampled.trace() : scheduler_.trace_of(thread));
    }
  }

  void describe(const Poll& poll, const Block& block, group& lanes) {
    const bool is_shared = block.shared.holds(poll.access.at);
    Whereabouts where = whereabouts_of(poll.access.at, is_shared);
    // A peer's shared memory is reached through a copy on the heap, which the host cannot write.
    if (const auto place = block.cluster->place_of(poll.access.at, block.rank); place && place->rank != block.rank)
      where = {whereabouts_of(place->at, true).name + " of rank " + std::to_string(place->rank), where.address, false};
    polls_the_host_ |= where.is_open_to_the_host;
    lanes.what = is_shared                   ? activity::polling_shared
                 : poll.access.tries_to_take ? activity::locking
                                             : activity::polling;
    lanes.address = where.address;
    lanes.place = place_of(poll.trace);
    lanes.polled = word_of(poll, where, is_shared ? &block : nullptr);
    lanes.seen = static_cast<std::uint32_t>(poll.access.seen);
    lanes.wanted = static_cast<std::uint32_t>(poll.wanted.value_or(0));
    lanes.knows_wanted = poll.wanted && poll.wanted != poll.access.seen ? 1 : 0;
    lanes.offered = static_cast<std::uint32_t>(poll.access.offered);
  }

  void add_lane(group lanes, unsigned lane) {
    if (dump_.group_count != 0) {
      group& last = dump_.groups[dump_.group_count - 1];
      lanes.lanes = last.lanes;
      if (std::memcmp(&lanes, &last, sizeof last) == 0) {
        last.lanes |= 1U << lane;
        return;
      }
    }
    lanes.lanes = 1U << lane;
    if (has_room(dump_.group_count, max_groups)) dump_.groups[dump_.group_count++] = lanes;
  }

  const Whereabouts& whereabouts_of(const void* at, bool is_shared) {
    const auto [entry, is_new] = whereabouts_.try_emplace(at);
    if (!is_new) return entry->second;
    const auto within = [&](const std::string& name, const void* first, bool is_open) {
      const auto offset = static_cast<word>(static_cast<const char*>(at) - static_cast<const char*>(first));
      const word number = arrays_.try_emplace(first, arrays_.size() + 1).first->second;
      return Whereabouts{offset == 0 ? name : name + " + " + std::to_string(offset),
                         address::allocation::put(number) | address::offset::put(offset), is_open};
    };
    if (const auto allocation = Allocations::instance().around(at))
      return entry->second = within("allocation " + std::to_string(allocation->number), allocation->first,
                                    allocation->is_open_to_the_host());
    const auto symbol = symbol_around(at);
    if (!symbol) return entry->second = within(is_shared ? "shared memory" : "host memory", at, !is_shared);
    const std::string name = layout::demangled(symbol->name);
    return entry->second = within(symbol->first == reinterpret_cast<const char*>(SharedMemory::dynamic_base())
                                      ? "dynamic shared memory"
                                      : name.substr(name.rfind(':') + 1),
                                  symbol->first, false);
  }

  std::uint32_t word_of(const Poll& poll, const Whereabouts& where, const Block* sharer) {
    const auto [entry, is_new] = words_.try_emplace({poll.access.at, sharer}, none);
    if (!is_new || !has_room(words_.size() - 1, max_words)) return entry->second;
    entry->second = static_cast<std::uint32_t>(words_.size() - 1);
    polled_word& polled = dump_.words[entry->second] = {};
    layout::write_text(polled.name, where.name);
    const auto allocation = Allocations::instance().around(poll.access.at);
    polled.is_pinned = allocation && allocation->kind == MemoryKind::pinned ? 1 : 0;
    if (poll.access.tests_mbarrier) return entry->second;
    auto writer = scheduler_.writers().of(
        sharer != nullptr && poll.access.tries_to_take ? Writers::as_seen_by(*sharer, poll.access.at) : poll.access.at);
    if (writer && sharer != nullptr && (writer->launch != sharer->grid.id || writer->block != sharer->index))
      writer.reset();
    const auto ticket_holder = scheduler_.tickets().holder_of(poll.access.at, poll.access.seen, waiters_[entry->first],
                                                              writer, scheduler_.resident());
    if (ticket_holder) writer = ticket_holder;
    if (!writer) return entry->second;
    // An exchange may also be a signal. It is a lock if the poller tries the same, or waits for it to be free again.
    const bool is_lock =
        writer->has_taken &&
        (poll.access.tries_to_take ? writer->has_compared || poll.access.offered == poll.access.seen
                                   : poll.wanted == writer->before && (writer->has_compared || writer->before == 0));
    polled.how = writer->launch == 0        ? written::by_host
                 : is_lock || ticket_holder ? written::by_taking
                                            : written::by_thread;
    polled.launch = index_of(writer->launch);
    polled.when = writer->when;
    polled.block = writer->block;
    polled.thread = writer->thread;
    polled.place = place_of(Trace{reinterpret_cast<std::uintptr_t>(writer->pc)});
    return entry->second;
  }

  std::uint32_t place_of(const Trace& trace) {
    if (const auto known = traces_.find(trace); known != traces_.end()) return known->second;
    return traces_[trace] = place_of(lines_of(trace));
  }

  std::uint32_t place_of(const std::vector<SourceLine>& lines) {
    const auto [entry, is_new] = places_.try_emplace(lines, none);
    if (is_new && has_room(places_.size() - 1, max_places)) {
      entry->second = static_cast<std::uint32_t>(places_.size() - 1);
      place& where = dump_.places[entry->second] = {};
      for (std::size_t i = 0; i < std::min<std::size_t>(entry->first.size(), max_frames); ++i) {
        where.frames[i].line = static_cast<std::uint32_t>(entry->first[i].line);
        layout::write_text(where.frames[i].file, entry->first[i].file);
      }
    }
    return entry->second;
  }

  Scheduler& scheduler_;
  Inspection& inspection_;
  std::span<const Grid* const> grids_;
  state_dump& dump_;
  bool is_at_barriers_ = !scheduler_.has_ready() && !scheduler_.has_sleepers();
  bool polls_the_host_ = false;
  std::map<Arrivals::Key, Awaited> awaited_;  // in the block at hand, each with one group that waits there
  std::uint32_t ranges_ = 0;
  std::map<Trace, std::uint32_t> traces_;
  std::map<std::vector<SourceLine>, std::uint32_t> places_;
  using WordKey = std::pair<const void*, const Block*>;  // with its block, if it is in shared memory
  std::map<WordKey, std::uint32_t> words_;
  std::map<WordKey, std::vector<Tickets::Waiter>> waiters_;
  std::map<const void*, Whereabouts> whereabouts_;
  std::map<const void*, word> arrays_;
};

}  // namespace

launch entry_of(const Grid& grid) {
  launch entry{grid.id,
               grid.begun,
               {grid.blocks.x, grid.blocks.y, grid.blocks.z},
               {grid.threads.x, grid.threads.y, grid.threads.z},
               static_cast<std::uint32_t>(grid.load().shared)};
  layout::write_text(entry.name, grid.name);
  return entry;
}

bool dump_state(Scheduler& scheduler, std::span<const Grid* const> grids, state_dump& dump) {
  return StateDumper(scheduler, grids, dump).write();
}

}  // namespace warpdog::cpu
