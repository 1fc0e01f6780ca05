#include "instrumentation/executor/reader.hpp"

#include <set>
#include <span>

#include <warpdog/layout/access.hpp>

#include "instrumentation/board/round.hpp"

namespace warpdog::executor {
namespace {

using namespace layout::executor;

Extent extent_of(const std::uint32_t (&sides)[3], std::uint64_t limit) {
  constexpr std::uint32_t longest_side = 0xFFFF;  // of y and z
  const bool fits =
      sides[1] <= longest_side && sides[2] <= longest_side && std::uint64_t{sides[0]} * sides[1] * sides[2] < limit;
  return fits ? Extent{sides[0], sides[1], sides[2]} : Extent{};
}

ThreadActivity activity_of(activity what) {
  switch (what) {
    case activity::polling:
    case activity::grid_barrier: return ThreadActivity::polling;
    case activity::locking: return ThreadActivity::locking;
    case activity::polling_shared: return ThreadActivity::polling_shared;
    case activity::block_barrier:
    case activity::divergent_barrier: return ThreadActivity::block_barrier;
    case activity::cluster_barrier: return ThreadActivity::cluster_barrier;
    case activity::mbarrier: return ThreadActivity::mbarrier;
    case activity::warp_sync: return ThreadActivity::warp_sync;
    case activity::watched_wait: return ThreadActivity::watched_wait;
    default: return ThreadActivity::computing;
  }
}

Motion motion_of(motion moves) {
  return moves == motion::frozen ? Motion::frozen : moves == motion::circling ? Motion::circling : Motion::unknown;
}

Ranges threads_from(std::span<const std::uint32_t> lanes_by_warp, Extent block) {
  Ranges threads;
  for (Index warp = 0; warp < lanes_by_warp.size(); ++warp) threads += threads_of({0, warp, lanes_by_warp[warp]});
  return threads & span(0, block.size());
}

class DumpReader {
 public:
  DumpReader(const state_dump& from, DeviceView& into) : dump_(from), view_(into) {}

  void read() {
    for (const launch& entry : std::span(dump_.launches, std::min(dump_.launch_count, max_launches)))
      add(launch(entry));
    for (const group& lanes : std::span(dump_.groups, std::min(dump_.group_count, max_groups))) add(group(lanes));
    for (const arrivals& line : std::span(dump_.arrivals, std::min(dump_.arrival_count, max_arrivals)))
      add(arrivals(line));
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      Launch& launch = view_.launches[index];
      for (const auto& [block, resident] : launch.running) {
        launch.exited -= block;
        launch.not_started -= block;
      }
      if (dump_.is_whole == 0) launch.exited = launch.not_started = {};
      Sample& sample = parts_[index].sample;
      sample.arrays.assign(parts_[index].arrays.begin(), parts_[index].arrays.end());
      launch.sample = std::make_shared<Sample>(std::move(sample));
    }
    if (dump_.is_whole == 0) view_.note({Gap::Kind::threads_unlisted});
  }

 private:
  // The sample of one launch, and where the entries of the dump's tables are in it.
  struct Part {
    layout::word begun = 0;
    Sample sample;
    std::set<Address> arrays;
    std::map<std::uint32_t, std::size_t> locations, words, blocks;
  };

  void add(const launch& entry) {
    Launch& launch = view_.launches.emplace_back(launch_of(entry));
    const Ranges all = span(0, launch.grid.size());
    for (std::uint32_t i = 0; i < entry.range_count && ranges_read_ < max_ranges; ++i, ++ranges_read_) {
      const range started = dump_.ranges[(entry.first_range + i) % max_ranges];
      if (started.first < index_limit && started.count < index_limit)
        launch.exited += span(started.first, started.count) & all;
    }
    launch.not_started = all - launch.exited;
    parts_.push_back({entry.begun});
  }

  void add(const group& lanes) {
    if (lanes.launch >= parts_.size() || lanes.lanes == 0) return;
    Launch& launch = view_.launches[lanes.launch];
    if (lanes.block >= launch.grid.size() || lanes.warp >= warps_in(launch.block)) return;
    launch.running[lanes.block].threads += static_cast<Index>(std::popcount(lanes.lanes));
    launch.uses_primitives |= lanes.what == activity::watched_wait;

    Part& part = parts_[lanes.launch];
    const ThreadState state = state_of(lanes, part);
    std::vector<BlockSample>& blocks = part.sample.blocks;
    if (blocks.empty() || blocks.back().index != lanes.block) {
      part.blocks[lanes.block] = blocks.size();
      blocks.push_back({lanes.block});
      if (lanes.cluster != none) blocks.back().cluster = {lanes.cluster, 0, 0};
    }
    blocks.back().groups.push_back({state, {lanes.block, lanes.warp, lanes.lanes, lanes.sm}, state.location});
  }

  void add(const arrivals& line) {
    if (line.launch >= parts_.size() || !parts_[line.launch].blocks.contains(line.block)) return;
    const Launch& launch = view_.launches[line.launch];
    if (line.from_block >= launch.grid.size() || line.last_thread >= launch.block.size()) return;
    Part& part = parts_[line.launch];
    part.sample.blocks[part.blocks.at(line.block)].arrivals.push_back(
        {activity_of(line.what), line.address, line.from_block, index_of_location(part, line.place),
         line.brings_bytes != 0, threads_from(line.lanes, launch.block), threads_from(line.due, launch.block),
         line.last_thread, line.last_phase});
  }

  ThreadState state_of(const group& lanes, Part& part) {
    ThreadState state{activity_of(lanes.what), index_of_location(part, lanes.place)};
    state.is_grid_sync = lanes.what == activity::grid_barrier;
    state.has_diverged = lanes.what == activity::divergent_barrier;
    state.has_arrived_in_cluster = lanes.has_arrived_in_cluster != 0;
    if (lanes.knows_wanted != 0) state.wanted = lanes.wanted;
    if (lanes.polled < max_words) state.word = index_of_word(part, lanes.polled);
    if (state.activity == ThreadActivity::block_barrier) {
      state.address = lanes.address;
      if (state.wanted) state.seen = lanes.seen;
    } else if (state.activity == ThreadActivity::mbarrier) {
      state.address = lanes.address;
      state.mbarrier = {lanes.expected, lanes.pending, lanes.bytes, lanes.parity};
      state.may_be_behind = lanes.may_be_behind != 0;
    } else if (!state.is_grid_sync && polls_a_word(state.activity)) {
      state.address = lanes.address;
      state.seen = lanes.seen;
      if (state.activity == ThreadActivity::locking) state.written = lanes.offered;
      // Were it an upper bound, a word that is past it would have ended the wait.
      state.ends_when = Comparison::equal;
      part.arrays.insert(lanes.address & address::allocation::mask);
    }
    return state;
  }

  [[nodiscard]] Location location_at(std::uint32_t index) const {
    Location location;
    if (index >= max_places) return location;
    for (const place::frame& frame : dump_.places[index].frames)
      if (frame.file[0] != '\0') location.stack.push_back({layout::read_text(frame.file), frame.line});
    if (!location.stack.empty()) location.site = users_line(location.stack).value_or(location.stack.back());
    return location;
  }

  std::size_t index_of_location(Part& part, std::uint32_t index) {
    std::vector<Location>& locations = part.sample.locations;
    const auto [entry, is_new] = part.locations.try_emplace(std::min(index, max_places), locations.size());
    if (is_new && locations.emplace_back(location_at(index)).stack.empty() && index != none)
      view_.note({Gap::Kind::no_debug_information});
    return entry->second;
  }

  std::size_t index_of_word(Part& part, std::uint32_t index) {
    const auto [entry, is_new] = part.words.try_emplace(index, part.sample.words.size());
    if (!is_new) return entry->second;
    const polled_word polled = dump_.words[index];
    part.sample.words.push_back({layout::read_text(polled.name), last_write_of(polled, part.begun)});
    if (polled.is_pinned != 0) part.sample.words.back().memory = Memory::pinned;
    return entry->second;
  }

  std::optional<LastWrite> last_write_of(const polled_word& polled, layout::word begun) {
    if (polled.how == written::by_host) return LastWrite{};
    if ((polled.how != written::by_thread && polled.how != written::by_taking) || polled.block >= index_limit ||
        polled.thread >= most_threads_in_a_block)
      return std::nullopt;
    const bool is_current = polled.launch < parts_.size();
    if (!is_current) view_.launches.push_back({.relation = Launch::Relation::earlier, .exited = only(polled.block)});
    return LastWrite{Actor{is_current ? polled.launch : view_.launches.size() - 1, polled.block, polled.thread},
                     location_at(polled.place).site, polled.how == written::by_taking, polled.when > begun};
  }

  const state_dump& dump_;
  DeviceView& view_;
  std::vector<Part> parts_;  // of the current launches, which come first in the view
  std::uint32_t ranges_read_ = 0;
};

}  // namespace

Launch launch_of(const launch& entry) {
  return {.number = {LaunchNumber::Scheme::grid_id, entry.id},
          .name = layout::read_text(entry.name),
          .grid = extent_of(entry.grid, index_limit),
          .block = extent_of(entry.block, most_threads_in_a_block + 1),
          .shared_bytes = entry.shared_bytes};
}

Snapshot snapshot_of(const log& log) {
  const state_dump& dump = log.dump;
  Snapshot snapshot;
  DeviceView& view = snapshot.views.emplace_back(DeviceView{.evidence = Evidence::executor,
                                                            .device = board::device_of(log.machine),
                                                            .motion = motion_of(dump.moves),
                                                            .is_sealed = dump.is_sealed != 0});
  DumpReader(dump, view).read();
  if (dump.host_call[0] != '\0') snapshot.host_threads = {host_thread_in(layout::read_text(dump.host_call))};
  return snapshot;
}

}  // namespace warpdog::executor
