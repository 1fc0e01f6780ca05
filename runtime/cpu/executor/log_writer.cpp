#include "log_writer.hpp"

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

LogWriter::LogWriter() {
  log_.magic = layout::executor::log_magic;
  log_.version = layout::executor::log_version;
  log_.machine = {1, 0, machine().sms, threads_per_sm, machine().blocks_per_sm, shared_per_sm, "CPU executor"};
  link_.emplace(file_.fd(), layout::executor::log_magic);
}

void LogWriter::look_for_the_watchdog(bool at_once) {
  constexpr std::chrono::milliseconds interval{20};  // each look is a system call
  const auto now = std::chrono::steady_clock::now();
  if (!at_once && now - looked_ < interval) return;
  looked_ = now;
  has_watchdog_ = link_->keep();
  if (!has_watchdog_) layout::write(log_.taken, log_.dumped);
}

void LogWriter::note_launch(const Grid& grid, bool has_raced) {
  layout::executor::totals& totals = log_.totals;
  ++totals.launches;
  if (grid_sizes_.insert(grid.block_count()).second) totals.grids += layout::mix(1, grid.block_count());
  totals.widest_block = std::max<word>(totals.widest_block, grid.thread_count());
  totals.raced |= has_raced ? 1 : 0;
}

void LogWriter::note_together(std::span<const Grid* const> grids) {
  word blocks = 0;
  for (const Grid* grid : grids) blocks += grid->block_count();
  log_.totals.most_blocks = std::max(log_.totals.most_blocks, blocks);
}

bool LogWriter::attend(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host) {
  bool must_trap = layout::read(log_.trap) != 0;
  look_for_the_watchdog(must_trap);
  if (scheduler.diverged() != nullptr) return attend_to_divergence(scheduler, grids, host) || must_trap;
  if (scheduler.outcome()) {
    must_trap |= conclude(scheduler, grids, host);
    scheduler.end_inspection();
    digest_.reset();
    if (std::exchange(wants_confirmation_, false)) inspect_with_digest(scheduler, false);
  }
  if (const Inspection* inspection = scheduler.inspection();
      layout::read(log_.asked) != answered_ && (inspection == nullptr || !inspection->is_asked_for()))
    inspect_with_digest(scheduler, true);
  tell_the_time(scheduler, grids);
  if (!has_watchdog_) time_stall_alone(scheduler);
  return must_trap;
}

// Returns true if the kernels are to trap, and there is no watchdog to order it.
bool LogWriter::attend_to_divergence(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host) {
  if (!has_watchdog_) {
    const Block& block = *scheduler.diverged();
    std::string lines;
    for (const auto& [file, line] : block.divergence())
      lines += (lines.empty() ? "" : " and ") + std::string(file) + ":" + std::to_string(line);
    std::fprintf(stderr, "warpdog: the threads of block %u of %s are at different barriers, %s; %s\n", block.index,
                 block.grid.name, lines.c_str(), detail::patience::consequence_of(Verdict::trap));
    return true;
  }
  const bool is_due = divergent_dump_ == 0 || layout::read(log_.asked) != answered_;
  if (divergent_dump_ != 0 && layout::read(log_.excused) >= divergent_dump_) {
    divergent_dump_ = 0;
    scheduler.let_through();
  } else if (is_due && layout::read(log_.taken) == log_.dumped) {
    scheduler.inspect(false);
    dump_state(scheduler, grids, log_.dump);
    scheduler.end_inspection();
    digest_.reset();
    tell_the_time(scheduler, grids);
    log_.dump.moves = motion::unknown;
    log_.dump.is_sealed = 0;
    layout::write_text(log_.dump.host_call, host.call);
    answered_ = layout::read(log_.asked);
    if (divergent_dump_ == 0) divergent_dump_ = log_.dumped + 1;
    layout::write(log_.dumped, log_.dumped + 1);
  }
  return false;
}

// A digest reads all memory, which is too slow for the inspections that the scheduler starts by itself.
void LogWriter::inspect_with_digest(Scheduler& scheduler, bool is_asked_for) {
  scheduler.inspect(is_asked_for);
  digest_.emplace(scheduler);
}

void LogWriter::tell_the_time(Scheduler& scheduler, std::span<const Grid* const> grids) {
  const Scheduler::History& last = scheduler.history();
  if (last.milestone > circling_since_) circling_since_ = 0;
  // It is a stall if threads still poll in the later half of the time since the last progress. Waits in warpdog's
  // primitives do not count, since the board reports those.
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

// With no watchdog, asks for an inspection when a stall reaches the time for a warning or a trap. Its length is the
// lesser of real and logical time, so that neither a busy machine nor a skipped sleep brings that forward.
void LogWriter::time_stall_alone(Scheduler& scheduler) {
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(timed_stall_, log_.stalled_since) != log_.stalled_since || timed_stall_ == 0) {
    stall_began_ = now;
    due_ = Verdict::wait;
    return;
  }
  const Verdict verdict = machine().patience.after(std::min<std::chrono::nanoseconds>(
      now - stall_began_, std::chrono::nanoseconds(scheduler.clock() - timed_stall_)));
  if (std::exchange(due_, verdict) != verdict) inspect_with_digest(scheduler, true);
}

// With no watchdog, prints what the state dump shows, and returns whether to trap.
bool LogWriter::judge_alone(const Grid& first) {
  const layout::executor::state_dump& dump = log_.dump;
  if (dump.is_sealed != 0 && dump.moves == motion::frozen) {
    std::fprintf(stderr, "warpdog: %s is never going to finish; %s\n", first.name,
                 detail::patience::consequence_of(Verdict::trap));
    return true;
  }
  const std::span groups(dump.groups, dump.group_count);
  if (due_ == Verdict::wait || groups.empty()) return false;
  const auto polls = [](const layout::executor::group& lanes) { return lanes.polled != layout::executor::none; };
  const auto poller = std::ranges::find_if(groups, polls);
  const layout::executor::group& waiter = poller != groups.end() ? *poller : groups.front();
  const auto frame = waiter.place < layout::executor::max_places ? dump.places[waiter.place].frames[0]
                                                                 : layout::executor::place::frame{};
  const std::string line = layout::read_text(frame.file) + ":" + std::to_string(frame.line);
  if (due_ == Verdict::trap || warned_of_.insert(line).second)
    std::fprintf(stderr, "warpdog: block %u has waited at %s for %g s, and nothing has progressed; %s\n", waiter.block,
                 line.c_str(), machine().patience.seconds_for(due_), detail::patience::consequence_of(due_));
  return due_ == Verdict::trap;
}

// Returns true if the kernels are to trap, and there is no watchdog to order it.
bool LogWriter::conclude(Scheduler& scheduler, std::span<const Grid* const> grids, Blocked host) {
  using Change = MemoryDigest::Change;
  const Inspection& inspection = *scheduler.inspection();
  const bool is_asked_for = inspection.is_asked_for();
  const bool is_at_barriers = !scheduler.has_ready() && !scheduler.has_sleepers();
  const Change change = digest_ && !is_at_barriers ? MemoryDigest(scheduler).since(*digest_) : Change::none;
  const bool has_missed_a_write = change == Change::by_a_kernel && !inspection.has_seen_memory_change();
  if (has_missed_a_write) scheduler.note_progress();
  const motion moves = has_missed_a_write ? motion::unknown : scheduler.outcome().value_or(motion::unknown);
  if (moves == motion::unknown && (!is_asked_for || has_missed_a_write)) circling_since_ = 0;
  if (moves != motion::unknown && circling_since_ == 0) circling_since_ = scheduler.clock();
  if ((moves == motion::unknown && !is_asked_for) || layout::read(log_.taken) != log_.dumped) return false;
  // A stall that has ended during the inspection must not be taken to go with this dump.
  tell_the_time(scheduler, grids);
  if (log_.stalled_since != timed_stall_) due_ = Verdict::wait;

  const bool host_is_blocked = host.threads != 0 && host.threads == threads_of_the_program();
  if (!is_asked_for && !is_at_barriers && !host_is_blocked) return false;
  layout::executor::state_dump& dump = log_.dump;
  const bool polls_the_host = dump_state(scheduler, grids, dump);
  dump.moves = moves;
  // Pinned memory may be written by a signal handler, or by another process.
  dump.is_sealed = moves != motion::unknown && (is_at_barriers || (host_is_blocked && !polls_the_host)) ? 1 : 0;
  // A proof that rests on the hooks alone is not given before an inspection with a digest has confirmed it.
  if (dump.is_sealed != 0 && moves == motion::frozen && !is_at_barriers && (!digest_ || change != Change::none)) {
    wants_confirmation_ = !digest_;
    dump.is_sealed = 0;
  }
  layout::write_text(dump.host_call, host.call);
  if (!is_asked_for && dump.is_sealed == 0) return false;
  if (has_watchdog_) {
    if (is_asked_for) answered_ = layout::read(log_.asked);
    layout::write(log_.dumped, log_.dumped + 1);
    return false;
  }
  answered_ = layout::read(log_.asked);
  return !grids.empty() && judge_alone(*grids.front());
}

}  // namespace warpdog::cpu
