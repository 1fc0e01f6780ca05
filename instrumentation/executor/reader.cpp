#include "instrumentation/executor/reader.hpp"

#include <fmt/core.h>

#include <span>

#include <warpdog/layout/access.hpp>

#include "instrumentation/board/evidence.hpp"
#include "instrumentation/phrases.hpp"
#include "instrumentation/states/states.hpp"

namespace warpdog::executor {
namespace {

using namespace layout::executor;
using states::Doing;

Extent extent_of(const std::uint32_t (&sides)[3], std::uint64_t limit) {
  const bool fits = sides[1] <= 0xFFFF && sides[2] <= 0xFFFF && std::uint64_t{sides[0]} * sides[1] * sides[2] < limit;
  return fits ? Extent{sides[0], sides[1], sides[2]} : Extent{};
}

Doing doing_of(doing what) {
  switch (what) {
    case doing::polling: return Doing::polling;
    case doing::locking: return Doing::locking;
    case doing::polling_shared: return Doing::polling_shared;
    case doing::block_barrier: return Doing::block_barrier;
    case doing::warp_sync: return Doing::warp_sync;
    case doing::watched_wait: return Doing::watched_wait;
    default: return Doing::computing;
  }
}

class Reader {
 public:
  Reader(const picture& from, Snapshot& into) : picture_(from), snapshot_(into) {}

  void read() {
    for (const launch& entry : std::span(picture_.launches, std::min(picture_.launch_count, max_launches)))
      add(launch(entry));
    launch_count_ = launches_.size();
    for (const group lanes : std::span(picture_.groups, std::min(picture_.group_count, max_groups))) add(lanes);
    for (states::Launch& launch : launches_) {
      Kernel& kernel = launch.kernel;
      for (const auto& [block, resident] : kernel.running) {
        kernel.exited -= block;
        kernel.not_started -= block;
      }
      if (picture_.is_whole == 0) kernel.exited = kernel.not_started = {};
      snapshot_.kernels[launch.number] = kernel;
      std::ranges::move(waits_in(launch), std::back_inserter(snapshot_.waits));
      if (kernel.running.empty() && !kernel.not_started.empty())
        snapshot_.notes.push_back(fmt::format("{} has been launched too, and has no room to start", kernel.name));
    }
  }

 private:
  void add(const launch& entry) {
    Kernel kernel = kernel_of(entry);
    const Ranges all = span(0, kernel.grid.size());
    for (std::uint32_t i = 0; i < entry.range_count && ranges_read_ < max_ranges; ++i, ++ranges_read_) {
      const range started = picture_.ranges[(entry.first_range + i) % max_ranges];
      if (started.first < index_limit && started.count < index_limit)
        kernel.exited += span(started.first, started.count) & all;
    }
    kernel.not_started = all - kernel.exited;
    launches_.push_back({kernel, snapshot_.kernels.size()});
    snapshot_.kernels.push_back(kernel);
  }

  void add(const group& lanes) {
    if (lanes.launch >= launch_count_ || lanes.lanes == 0) return;
    states::Launch& launch = launches_[lanes.launch];
    if (lanes.block >= launch.kernel.grid.size() || lanes.warp >= warps_in(launch.kernel.block)) return;
    if (launch.blocks.empty() || launch.blocks.back().index != lanes.block) launch.blocks.push_back({lanes.block});
    Resident& resident = launch.kernel.running[lanes.block];
    resident = {resident.threads + static_cast<Index>(std::popcount(lanes.lanes)), Duration::max()};

    states::State state{doing_of(lanes.what), &location_of(lanes.place)};
    if (state.doing == Doing::block_barrier) state.address = 0;
    if (state.doing >= Doing::polling && state.doing <= Doing::polling_shared) {
      state.address = lanes.address;
      state.seen = lanes.seen;
      if (lanes.knows_wanted != 0) state.wanted = lanes.wanted;
      if (state.doing == Doing::locking) state.written = lanes.offered;
      // Were it an upper bound, a word that is past it would have ended the wait.
      state.wants_equality = true;
      state.word = word_of(lanes.polled);
      if (const states::Address array = lanes.address & address::allocation::mask;
          arrays_.emplace(lanes.launch, array).second)
        launch.arrays.push_back(array);
    }
    launch.blocks.back().groups.push_back({state, {lanes.block, lanes.warp, lanes.lanes, lanes.sm}, state.where});
  }

  const states::Location& location_of(std::uint32_t index) {
    const auto [entry, is_new] = locations_.try_emplace(std::min(index, max_places));
    states::Location& location = entry->second;
    if (!is_new || index >= max_places) return location;
    for (const place::frame& frame : picture_.places[index].frames)
      if (frame.file[0] != '\0') location.stack.push_back({layout::read_text(frame.file), frame.line});
    if (!location.stack.empty()) location.site = states::users_line(location.stack).value_or(location.stack.back());
    return location;
  }

  const states::Word* word_of(std::uint32_t index) {
    if (index >= max_words) return nullptr;
    const auto [entry, is_new] = words_.try_emplace(index);
    states::Word& word = entry->second;
    if (!is_new) return &word;
    const polled_word polled = picture_.words[index];
    word.name = layout::read_text(polled.name);
    if (polled.how == written::by_host) word.history = {{"the host wrote it last", {}}};
    if ((polled.how != written::by_thread && polled.how != written::by_taking) || polled.block >= index_limit ||
        polled.thread >= 1024)
      return &word;
    const bool is_current = polled.launch < launch_count_;
    word.history = {{fmt::format("thread {} of {}{} wrote it last", polled.thread,
                                 indices_text("block", only(polled.block),
                                              is_current ? launches_[polled.launch].kernel.grid : Extent{}),
                                 !is_current         ? " of an earlier launch"
                                 : launch_count_ > 1 ? " of " + launches_[polled.launch].kernel.name
                                                     : ""),
                     location_of(polled.place).site}};
    if (polled.how != written::by_taking) return &word;
    if (!is_current) snapshot_.kernels.push_back({.relation = Kernel::Relation::earlier, .exited = only(polled.block)});
    word.holder = {is_current ? polled.launch : snapshot_.kernels.size() - 1, only(polled.block), Party::Role::owes,
                   Party::Acts::by_these_threads, only(polled.thread)};
    return &word;
  }

  const picture& picture_;
  Snapshot& snapshot_;
  std::vector<states::Launch> launches_;
  std::size_t launch_count_ = 0;
  std::uint32_t ranges_read_ = 0;
  std::set<std::pair<std::uint32_t, states::Address>> arrays_;
  std::map<std::uint32_t, states::Location> locations_;
  std::map<std::uint32_t, states::Word> words_;
};

}  // namespace

Kernel kernel_of(const launch& launch) {
  return {.name = layout::read_text(launch.name),
          .grid = extent_of(launch.grid, index_limit),
          .block = extent_of(launch.block, 1025),
          .shared_bytes = launch.shared_bytes,
          .handle = launch.id};
}

Snapshot snapshot_of(const log& log) {
  const picture& picture = log.picture;
  Snapshot snapshot{.evidence = "executor",
                    .device = board::device_of(log.machine),
                    .job_silent = Duration::max(),
                    .is_post_mortem = true,
                    .is_final = picture.moves == motion::frozen && picture.is_sealed != 0,
                    .repeats_itself = picture.moves != motion::unknown};
  if (picture.host_call[0] != '\0') snapshot.host_calls = {layout::read_text(picture.host_call)};
  Reader(picture, snapshot).read();
  if (picture.is_whole == 0) snapshot.notes.emplace_back("the executor's log is full, so not every thread is listed");
  if (std::ranges::any_of(snapshot.waits, [](const Wait& wait) { return wait.site.file.empty(); }))
    snapshot.notes.emplace_back("some lines are unknown: keep the program's debug information");
  return snapshot;
}

}  // namespace warpdog::executor
