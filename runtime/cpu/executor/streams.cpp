#include "streams.hpp"

#include <algorithm>

#include <warpdog/detail/quiet_thread.hpp>

#include "faults.hpp"

namespace warpdog::cpu {

// How long the host may leave a kernel waiting before real time gets a part in the run.
constexpr std::chrono::milliseconds host_patience{100};

Streams& Streams::instance() {
  // Never destroyed: its thread runs until the process ends, and suspended threads must not be unwound.
  static auto* const only = new Streams;
  return *only;
}

Streams::Streams() {
  for (unsigned device = 0; device < machine().devices; ++device) create(device, true)->is_default = true;
  detail::quiet_thread([this] { run(); }).detach();
}

cudaStream_t Streams::create(unsigned device, bool joins_default) {
  const std::lock_guard guard(lock_);
  CUstream_st& stream = streams_.emplace_back();
  stream.device = device;
  stream.joins_default = joins_default;
  return &stream;
}

void Streams::destroy(cudaStream_t stream) {
  const std::lock_guard guard(lock_);
  stream->destroyed = true;
}

void Streams::end_capture(const std::shared_ptr<CUgraph_st>& graph) {
  const std::lock_guard guard(lock_);
  for (CUstream_st& stream : streams_)
    if (stream.capture == graph) stream.capture.reset();
}

cudaStream_t Streams::default_stream(unsigned device) {
  const std::lock_guard guard(lock_);
  return &*std::next(streams_.begin(), device);
}

Streams::Condition Streams::end_of(cudaStream_t stream) {
  const std::lock_guard guard(lock_);
  return [this, stream, order = submissions_] { return !has_work_before(*stream, order); };
}

Streams::Condition Streams::end_of_device(unsigned device) {
  return [this, device] {
    return std::ranges::none_of(
        streams_, [device](const CUstream_st& stream) { return stream.device == device && !stream.jobs.empty(); });
  };
}

cudaError_t Streams::submit(cudaStream_t stream, Work work) {
  const std::lock_guard guard(lock_);
  if (fault_ != cudaSuccess) return fault_;
  if (stream->capture) {
    stream->capture->nodes.push_back({std::move(work)});
    return cudaSuccess;
  }
  if (const Grid* grid = std::get_if<Grid>(&work))
    log_writer_.note_launch(*grid,
                            !running_.empty() && (runs_by_itself_ || has_run_between_queries_ || !waiters_.empty()));
  const bool was_idle = std::ranges::all_of(streams_, [](const CUstream_st& each) { return each.jobs.empty(); });
  stream->jobs.push_back({std::move(work), submissions_++});
  last_call_ = Clock::now();
  if (was_idle || runs_by_itself_) wanted_.notify_one();
  return cudaSuccess;
}

void Streams::block(Guard& guard, const char* call, const Condition& holds) {
  if (fault_ != cudaSuccess || holds()) return;
  Waiter waiter{call, &holds};
  waiters_.push_back(&waiter);
  runs_by_itself_ = false;
  wanted_.notify_one();
  released_.wait(guard, [&] { return waiter.is_released; });
}

cudaError_t Streams::wait(const char* call, const Condition& holds) {
  Guard guard(lock_);
  block(guard, call, holds);
  return fault_;
}

cudaError_t Streams::query(const Condition& holds) {
  // Counted in calls of Scheduler::run_for_a_while and not in real time, so that a host that polls replays exactly.
  constexpr std::uint64_t stretches_per_query = 16;
  Guard guard(lock_);
  block(guard, nullptr, [&, until = stretches_ + stretches_per_query] { return holds() || stretches_ >= until; });
  return fault_ != cudaSuccess || holds() ? fault_ : cudaErrorNotReady;
}

cudaError_t Streams::fault() {
  const std::lock_guard guard(lock_);
  return fault_;
}

bool Streams::has_work_before(const CUstream_st& stream, std::uint64_t order) const {
  return std::ranges::any_of(streams_, [&](const CUstream_st& other) {
    const bool ordered = &other == &stream || (other.device == stream.device && other.joins_default &&
                                               stream.joins_default && (other.is_default || stream.is_default));
    return ordered && !other.jobs.empty() && other.jobs.front().order < order;
  });
}

// Begins a kernel or tries a step. True once the job is done.
bool Streams::try_job(Job& job) {
  Grid* grid = std::get_if<Grid>(&job.work);
  if (grid == nullptr) return std::get<Step>(job.work)();
  if (!std::exchange(job.begun, true)) {
    if (running_.empty()) has_run_between_queries_ = false;
    scheduler_.add(*grid);
    running_.push_back(grid);
    log_writer_.note_together(running_);
  }
  return grid->exited == grid->block_count() && std::erase(running_, grid) != 0;
}

// Removes the jobs that are done and begins those that may begin: the oldest first, unless blocks start in any order.
void Streams::advance() {
  const word starts = machine().schedule.starts;
  const auto rank = [&](const CUstream_st* stream) {
    const word order = stream->jobs.front().order;
    return starts == 0 ? order : starts == 1 ? ~order : layout::mix(starts, order);
  };
  for (bool moved = true; std::exchange(moved, false);) {
    std::vector<CUstream_st*> busy;
    for (CUstream_st& stream : streams_)
      if (!stream.jobs.empty()) busy.push_back(&stream);
    std::ranges::sort(busy, {}, rank);
    for (CUstream_st* stream : busy) {
      if (Job& job = stream->jobs.front(); has_work_before(*stream, job.order) || !try_job(job)) continue;
      stream->jobs.pop_front();
      moved = true;
    }
  }
}

void Streams::release_waiters() {
  const auto released = waiters_.remove_if([&](Waiter* waiter) {
    if (fault_ == cudaSuccess && !(*waiter->holds)()) return false;
    if (waiter->call == nullptr) note_query();
    return waiter->is_released = true;
  });
  if (waiters_.empty())
    streams_.remove_if([](const CUstream_st& stream) { return stream.destroyed && stream.jobs.empty(); });
  if (released == 0) return;
  last_call_ = Clock::now();
  released_.notify_all();
}

void Streams::note_query() {
  const word milestone = scheduler_.history().milestone;
  if (polling_.milestone != milestone) polling_ = {milestone, Clock::now()};
  ++polling_.queries;
}

// It ends with the next milestone, so the device stops where a query would have succeeded. The count keeps a few
// queries repeatable, however busy the machine is.
bool Streams::is_polled_in_vain() const {
  constexpr unsigned repeatable_queries = 32;
  return !running_.empty() && polling_.milestone == scheduler_.history().milestone &&
         polling_.queries >= repeatable_queries && Clock::now() >= polling_.since + host_patience;
}

Blocked Streams::blocked() const {
  Blocked host;
  for (const Waiter* waiter : waiters_)
    if (waiter->call != nullptr) host = {host.threads + 1, waiter->call};
  return host;
}

// Returns when the device may run: a host thread waits for it, polls it in vain, or has left its work waiting.
void Streams::await_leave_to_run(Guard& guard) {
  while (waiters_.empty()) {
    if (std::ranges::all_of(streams_, [](const CUstream_st& stream) { return stream.jobs.empty(); })) {
      runs_by_itself_ = false;
      wanted_.wait(guard);
    } else if (is_polled_in_vain()) {
      has_run_between_queries_ = true;
      return;
    } else if (runs_by_itself_ || Clock::now() >= last_call_ + host_patience) {
      runs_by_itself_ = true;
      return;
    } else {
      wanted_.wait_until(guard, last_call_ + host_patience);
    }
  }
}

// No thread is ready. When that lasts, the logical time that is skipped is slept in real time too, so that a kernel
// that waits for the host or the watchdog does not spin.
void Streams::idle(Guard& guard) {
  using namespace std::chrono_literals;
  constexpr word lasting_ns = 20'000'000;
  constexpr std::chrono::nanoseconds shortest_sleep = 500us, look_again = 2ms, most_made_up = 20ms;
  const std::optional<word> skipped = scheduler_.skip_to_next_wake();
  if (!skipped)
    owed_ = look_again;
  else if (scheduler_.clock() - scheduler_.history().milestone >= lasting_ns)
    owed_ += std::chrono::nanoseconds(*skipped);
  if (owed_ < shortest_sleep) return;
  // A short sleep may take several times as long as was asked, which the next ones make up for.
  const auto due = std::chrono::steady_clock::now() + owed_;
  wanted_.wait_until(guard, due);
  owed_ = std::clamp<std::chrono::nanoseconds>(due - std::chrono::steady_clock::now(), -most_made_up, 0ns);
}

void Streams::run() {
  report_signals_in_kernels();
  for (Guard guard(lock_); fault_ == cudaSuccess;) {
    await_leave_to_run(guard);
    advance();
    // A host thread that waits only for a copy is released here, before any kernel has run on its account.
    release_waiters();
    if (running_.empty() || (waiters_.empty() && !runs_by_itself_ && !is_polled_in_vain())) continue;
    guard.unlock();
    scheduler_.run_for_a_while();
    guard.lock();
    ++stretches_;
    advance();
    fault_ = scheduler_.fault();
    release_waiters();
    if (fault_ == cudaSuccess && log_writer_.attend(scheduler_, running_, blocked())) fault_ = cudaErrorLaunchFailure;
    release_waiters();
    if (!running_.empty() && !scheduler_.has_ready()) idle(guard);
  }
}

}  // namespace warpdog::cpu
