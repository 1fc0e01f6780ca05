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
    case activity::polling: return ThreadActivity::polling;
    case activity::locking: return ThreadActivity::locking;
    case activity::polling_shared: return ThreadActivity::polling_shared;
    case activity::block_barrier: return ThreadActivity::block_barrier;
    case activity::warp_sync: return ThreadActivity::warp_sync;
    case activity::watched_wait: return ThreadActivity::watched_wait;
    default: return ThreadActivity::computing;
  }
}

Motion motion_of(motion moves) {
  return moves == motion::frozen ? Motion::frozen : moves == motion::circling ? Motion::circling : Motion::unknown;
}

class DumpReader {
 public:
  DumpReader(const state_dump& from, DeviceView& into) : dump_(from), view_(into) {}

  void read() {
    for (const launch& entry : std::span(dump_.launches, std::min(dump_.launch_count, max_launches)))
      add(launch(entry));
    for (const group lanes : std::span(dump_.groups, std::min(dump_.group_count, max_groups))) add(lanes);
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
    Sample sample;
    std::set<Address> arrays;
    std::map<std::uint32_t, std::size_t> locations, words;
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
    parts_.emplace_back();
  }

  void add(const group& lanes) {
    if (lanes.launch >= parts_.size() || lanes.lanes == 0) return;
    Launch& launch = view_.launches[lanes.launch];
    if (lanes.block >= launch.grid.size() || lanes.warp >= warps_in(launch.block)) return;
    launch.running[lanes.block].threads += static_cast<Index>(std::popcount(lanes.lanes));
    launch.uses_primitives |= lanes.what == activity::watched_wait;

    Part& part = parts_[lanes.launch];
    ThreadState state{activity_of(lanes.what), index_of_location(part, lanes.place)};
    if (state.activity == ThreadActivity::block_barrier) state.address = 0;
    if (polls_a_word(state.activity)) {
      state.address = lanes.address;
      state.seen = lanes.seen;
      if (lanes.knows_wanted != 0) state.wanted = lanes.wanted;
      if (state.activity == ThreadActivity::locking) state.written = lanes.offered;
      // Were it an upper bound, a word that is past it would have ended the wait.
      state.ends_when = Comparison::equal;
      if (lanes.polled < max_words) state.word = index_of_word(part, lanes.polled);
      part.arrays.insert(lanes.address & address::allocation::mask);
    }
    std::vector<BlockSample>& blocks = part.sample.blocks;
    if (blocks.empty() || blocks.back().index != lanes.block) blocks.push_back({lanes.block});
    blocks.back().groups.push_back({state, {lanes.block, lanes.warp, lanes.lanes, lanes.sm}, state.location});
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
    if (is_new && locations.emplace_back(location_at(index)).stack.empty())
      view_.note({Gap::Kind::no_debug_information});
    return entry->second;
  }

  std::size_t index_of_word(Part& part, std::uint32_t index) {
    const auto [entry, is_new] = part.words.try_emplace(index, part.sample.words.size());
    if (!is_new) return entry->second;
    const polled_word polled = dump_.words[index];
    part.sample.words.push_back({layout::read_text(polled.name), last_write_of(polled)});
    return entry->second;
  }

  std::optional<LastWrite> last_write_of(const polled_word& polled) {
    if (polled.how == written::by_host) return LastWrite{};
    if ((polled.how != written::by_thread && polled.how != written::by_taking) || polled.block >= index_limit ||
        polled.thread >= most_threads_in_a_block)
      return std::nullopt;
    const bool is_current = polled.launch < parts_.size();
    if (!is_current) view_.launches.push_back({.relation = Launch::Relation::earlier, .exited = only(polled.block)});
    return LastWrite{Actor{is_current ? polled.launch : view_.launches.size() - 1, polled.block, polled.thread},
                     location_at(polled.place).site, polled.how == written::by_taking};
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
