#include "streams.hpp"

#include <algorithm>
#include <thread>

#include "scheduler.hpp"

namespace warpdog::cpu {

Streams& Streams::instance() {
  // Never destroyed: its thread runs until the process ends.
  static auto* const only = new Streams;
  return *only;
}

Streams::Streams() {
  for (unsigned device = 0; device < machine().devices; ++device) create(device, true)->is_default = true;
  std::thread([this] { run(); }).detach();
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

cudaStream_t Streams::default_stream(unsigned device) {
  const std::lock_guard guard(lock_);
  return &*std::next(streams_.begin(), device);
}

cudaError_t Streams::submit(cudaStream_t stream, Work work) {
  const std::lock_guard guard(lock_);
  if (fault_ != cudaSuccess) return fault_;
  if (stream->capture) {
    stream->capture->work.push_back(std::move(work));
    return cudaSuccess;
  }
  stream->jobs.push_back({std::move(work), submissions_++});
  submitted_.notify_one();
  return cudaSuccess;
}

cudaError_t Streams::wait_for_stream(cudaStream_t stream) {
  std::unique_lock guard(lock_);
  const std::uint64_t order = submissions_;
  finished_.wait(guard, [&] { return fault_ != cudaSuccess || !has_work_before(*stream, order); });
  return fault_;
}

cudaError_t Streams::wait_for_device(unsigned device) {
  std::unique_lock guard(lock_);
  const auto busy = [device](const CUstream_st& stream) { return stream.device == device && !stream.jobs.empty(); };
  finished_.wait(guard, [&] { return fault_ != cudaSuccess || std::ranges::none_of(streams_, busy); });
  return fault_;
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

// Removes the jobs that are done and begins those that may begin.
void Streams::advance() {
  for (bool moved = true; std::exchange(moved, false);) {
    for (CUstream_st& stream : streams_) {
      if (stream.jobs.empty()) continue;
      Job& job = stream.jobs.front();
      Grid* grid = std::get_if<Grid>(&job.work);
      if (!job.begun && !has_work_before(stream, job.order)) {
        job.begun = true;
        if (grid != nullptr)
          Scheduler::instance().add(*grid);
        else
          std::get<std::function<void()>>(job.work)();
      }
      if (job.begun && (grid == nullptr || grid->exited == grid->block_count())) {
        stream.jobs.pop_front();
        finished_.notify_all();
        moved = true;
      }
    }
  }
  streams_.remove_if([](const CUstream_st& stream) { return stream.destroyed && stream.jobs.empty(); });
}

void Streams::run() {
  // Logical time that is skipped because every thread sleeps is slept in real time too, so that a kernel that waits
  // for the host does not spin. Sleeps this short are saved up.
  constexpr std::uint64_t shortest_sleep_ns = 500'000;
  std::uint64_t owed_ns = 0;
  Scheduler& scheduler = Scheduler::instance();
  std::unique_lock guard(lock_);
  while (fault_ == cudaSuccess) {
    advance();
    if (!scheduler.has_ready()) {
      const auto skipped = scheduler.skip_to_next_wake();
      owed_ns += skipped.value_or(0);
      if (!skipped)
        submitted_.wait(guard);
      else if (owed_ns >= shortest_sleep_ns)
        submitted_.wait_for(guard, std::chrono::nanoseconds(std::exchange(owed_ns, 0)));
    }
    guard.unlock();
    scheduler.run_for_a_while();
    guard.lock();
    fault_ = scheduler.fault();
  }
  finished_.notify_all();
}

}  // namespace warpdog::cpu
