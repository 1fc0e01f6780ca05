#include "witness.hpp"

#include <filesystem>
#include <fstream>

#include <warpdog/detail/quiet_thread.hpp>
#include <warpdog/layout/access.hpp>

namespace warpdog::cpu {
namespace {

using layout::executor::motion;

std::size_t threads_of_the_program() {
  std::size_t threads = 0;
  std::error_code no_proc;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", no_proc)) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    threads += name != detail::thread_name ? 1 : 0;
  }
  return threads;
}

}  // namespace

Witness::Witness() {
  log_.magic = layout::executor::log_magic;
  log_.version = layout::executor::log_version;
  log_.machine = {1, 0, machine().sms, threads_per_sm, machine().blocks_per_sm, shared_per_sm, "CPU executor"};
  link_.emplace(file_.fd(), layout::executor::log_magic);
}

void Witness::look_for_the_watchdog(bool at_once) {
  const auto now = std::chrono::steady_clock::now();
  if (!at_once && now - looked_ < std::chrono::milliseconds(20)) return;
  looked_ = now;
  has_watchdog_ = link_->keep();
  if (!has_watchdog_) layout::write(log_.taken, log_.drawn);
}

void Witness::note_launch(const Grid& grid, bool has_raced) {
  layout::executor::totals& totals = log_.totals;
  ++totals.launches;
  if (grid_sizes_.insert(grid.block_count()).second) totals.grids += layout::mix(1, grid.block_count());
  totals.widest_block = std::max<word>(totals.widest_block, grid.thread_count());
  totals.raced |= has_raced ? 1 : 0;
}

void Witness::note_together(std::span<const Grid* const> grids) {
  word blocks = 0;
  for (const Grid* grid : grids) blocks += grid->block_count();
  log_.totals.most_blocks = std::max(log_.totals.most_blocks, blocks);
}

bool Witness::attend(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host) {
  bool must_trap = layout::read(log_.trap) != 0;
  look_for_the_watchdog(must_trap);
  if (scheduler.outcome()) {
    must_trap |= conclude(scheduler, grids, host);
    scheduler.end_inspection();
  }
  if (const Inspection* inspection = scheduler.inspection();
      layout::read(log_.asked) != answered_ && (inspection == nullptr || !inspection->is_asked_for()))
    scheduler.inspect(true);
  tell_the_time(scheduler, grids);
  return must_trap;
}

void Witness::tell_the_time(Scheduler& scheduler, std::span<const Grid* const> grids) {
  const Scheduler::History& last = scheduler.history();
  if (last.milestone > circling_since_) circling_since_ = 0;
  // Watched waits are the board's business.
  const word half_way = last.progress + (scheduler.clock() - last.progress) / 2;
  const bool only_polls = last.poll > half_way && last.watched_wait < half_way;
  layout::write(log_.stalled_since, circling_since_ != 0 ? circling_since_ : only_polls ? last.progress : 0);
  layout::write(log_.clock, scheduler.clock());

  std::size_t listed = 0;
  for (const Grid* grid : grids) {
    if (listed + 1 >= layout::executor::max_launches || grid->started == 0) continue;
    if (log_.running[listed].begun != grid->begun || log_.running[listed].id != grid->id)
      log_.running[listed] = entry_of(*grid);
    ++listed;
  }
  layout::write(log_.running[listed].id, 0);
  log_.totals.accesses = last.accesses;
}

// Returns true if a hang has been found, and there is no watchdog to tell.
bool Witness::conclude(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host) {
  const motion moves = scheduler.outcome().value_or(motion::unknown);
  const bool is_asked_for = scheduler.inspection()->is_asked_for();
  if (moves == motion::unknown && !is_asked_for) circling_since_ = 0;
  if (moves != motion::unknown && circling_since_ == 0) circling_since_ = scheduler.clock();
  if ((moves == motion::unknown && !is_asked_for) || layout::read(log_.taken) != log_.drawn) return false;

  const bool is_at_barriers = !scheduler.has_ready() && !scheduler.has_sleepers();
  const bool host_is_blocked = host.threads != 0 && host.threads == threads_of_the_program();
  if (!is_asked_for && !is_at_barriers && !host_is_blocked) return false;
  layout::executor::picture& picture = log_.picture;
  const bool polls_the_host = draw(scheduler, grids, picture);
  picture.moves = moves;
  // Pinned memory may be written by a signal handler, or by another process.
  picture.is_sealed = moves != motion::unknown && (is_at_barriers || (host_is_blocked && !polls_the_host)) ? 1 : 0;
  layout::write_text(picture.host_call, host.call);
  if (!is_asked_for && picture.is_sealed == 0) return false;
  if (has_watchdog_) {
    if (is_asked_for) answered_ = layout::read(log_.asked);
    layout::write(log_.drawn, log_.drawn + 1);
    return false;
  }
  answered_ = layout::read(log_.asked);
  if (picture.is_sealed != 0)
    std::fprintf(stderr,
                 "warpdog: %s is never going to finish; trapping. Start the program with `warpdog run` to learn why.\n",
                 grids.front()->name);
  return picture.is_sealed != 0;
}

}  // namespace warpdog::cpu
