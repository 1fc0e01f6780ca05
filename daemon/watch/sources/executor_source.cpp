#include "daemon/watch/sources/executor_source.hpp"

#include <fmt/core.h>

#include <warpdog/layout/access.hpp>

#include "daemon/watch/sources/sealed.hpp"
#include "instrumentation/board/round.hpp"

namespace warpdog {

using namespace std::chrono_literals;

namespace {

bool has_diverged(const Launch& launch) {
  return launch.sample && std::ranges::any_of(launch.sample->blocks, [](const BlockSample& block) {
           return block.groups.front().state.has_diverged;
         });
}

}  // namespace

ExecutorSource::ExecutorSource(detail::descriptor log, const Policy& policy, layout::executor::totals& totals)
    : file_(sealed(std::move(log), sizeof(layout::executor::log), "executor log", ": rebuild it with this one")),
      totals_(totals),
      policy_(policy),
      options_(policy.diagnosis_options()),
      alarm_(policy.run_limits()),
      clocks_{.evidence = Evidence::executor, .device = board::device_of(log_.machine)} {
  if (log_.magic != layout::executor::log_magic || log_.version != layout::executor::log_version)
    throw std::runtime_error(fmt::format("its executor log is not of version {}: rebuild it with this warpdog",
                                         layout::executor::log_version));
  taken_ = layout::read(log_.taken);
}

bool ExecutorSource::poll(Duration elapsed, bool job_is_stopped) {
  constexpr Duration longest_answer = 20s;
  if (job_is_stopped) elapsed = {};
  // Time counts only as far as it passes both here and on the logical clock.
  const layout::word clock = layout::read(log_.clock);
  const Duration passed(
      std::min<layout::word>(clock - std::exchange(clock_, clock), static_cast<layout::word>(elapsed.count())));
  clocks_.time += passed;
  time_launches(passed);
  time_stall(passed);
  bool has_news = alarm_.rings_for(clocks_.launches);
  if (is_sample_outdated()) has_news |= std::exchange(sample_, std::nullopt).has_value();
  // A kernel that ends first leaves the request unanswered.
  if (unanswered_ && (clocks_.launches.empty() || (*unanswered_ += elapsed) > longest_answer)) unanswered_.reset();

  // The executor also writes a dump unasked, when it sees that nothing can change any more.
  const layout::word dumped = layout::read(log_.dumped);
  // A divergent barrier is let through only at a later look than the one that has told of it.
  if (dumped == taken_) return has_news || holds_a_barrier_;
  // The stall may have ended since it was timed above, and before the dump was written.
  time_stall({});
  DeviceView& view = sample_.emplace(executor::snapshot_of(log_)).views.front();
  std::tie(view.time, view.silent, sampled_stall_) = std::tie(clocks_.time, stalled_, stalled_since_);
  holds_a_barrier_ = std::ranges::any_of(view.launches, has_diverged);
  layout::write(log_.taken, taken_ = dumped);
  unanswered_.reset();
  return true;
}

void ExecutorSource::time_launches(Duration passed) {
  std::vector<Launch> launches;
  for (const layout::executor::launch& entry : log_.running) {
    if (entry.id == 0) break;
    Launch& launch = launches.emplace_back(executor::launch_of(entry));
    // The replays of a graph share an id, and are told apart by when they began.
    const auto before = std::ranges::find(clocks_.launches, launch.number, &Launch::number);
    const bool is_known = before != clocks_.launches.end() && begun_[launch.number.value] == entry.begun;
    launch.run_time = is_known ? before->run_time : RunTime{};
    if (is_known) launch.run_time->advance(passed);
    begun_[launch.number.value] = entry.begun;
  }
  clocks_.launches = std::move(launches);
  std::erase_if(begun_, [&](const auto& entry) {
    return std::ranges::none_of(clocks_.launches, [&](const Launch& each) { return each.number.value == entry.first; });
  });
}

// A stall is sampled as it reaches each length of silence that matters, and whenever it has doubled.
void ExecutorSource::time_stall(Duration passed) {
  const layout::word since = layout::read(log_.stalled_since);
  if (since != std::exchange(stalled_since_, since) || since == 0) {
    stalled_ = {};
    next_sample_ = *options_.silences.rbegin();
    return;
  }
  if ((stalled_ += passed) < next_sample_) return;
  next_sample_ = 2 * stalled_;
  for (const Duration silence : options_.silences)
    if (silence > stalled_) next_sample_ = std::min(next_sample_, silence);
  ask();
}

bool ExecutorSource::is_sample_outdated() const {
  if (!sample_) return false;
  const auto has_ended = [&](const Launch& launch) {
    return !launch.running.empty() && std::ranges::count(clocks_.launches, launch.number, &Launch::number) == 0;
  };
  return (sampled_stall_ != 0 && sampled_stall_ != layout::read(log_.stalled_since)) ||
         std::ranges::any_of(sample_->views.front().launches, has_ended);
}

Snapshot ExecutorSource::snapshot() const {
  Snapshot snapshot = sample_.value_or(Snapshot{});
  snapshot.views.push_back(clocks_);
  return snapshot;
}

void ExecutorSource::note_progress(bool in_this_process) {
  for (Launch& launch : clocks_.launches)
    if (in_this_process && launch.run_time) launch.run_time->without_progress = {};
}

void ExecutorSource::ask() { layout::write(log_.asked, log_.asked + 1); }

void ExecutorSource::request_sample(Need /*need*/) {
  ask();
  unanswered_ = 0s;
}

void ExecutorSource::trap() { layout::write(log_.trap, 1); }

// The executor stops at one divergent barrier at a time, so that is the one in the last dump.
void ExecutorSource::let_through(const Divergence& /*divergence*/) {
  if (std::exchange(holds_a_barrier_, false)) layout::write(log_.excused, taken_);
}

void ExecutorSource::finish() {
  unanswered_.reset();
  time_launches({});
  if (is_sample_outdated()) sample_.reset();
  const layout::executor::totals its = log_.totals;
  totals_ = {totals_.launches + its.launches,
             totals_.grids + its.grids,
             std::max(totals_.most_blocks, its.most_blocks),
             std::max(totals_.widest_block, its.widest_block),
             std::max(totals_.accesses, its.accesses),
             totals_.raced | its.raced};
}

}  // namespace warpdog
