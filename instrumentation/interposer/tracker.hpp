// Follows launches through their streams with events, and publishes those that are running.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <warpdog/detail/link.hpp>

#include "instrumentation/interposer/carrying.hpp"
#include "instrumentation/interposer/driver_capabilities.hpp"
#include "instrumentation/interposer/known_kernels.hpp"
#include "instrumentation/interposer/streak.hpp"

namespace warpdog::interposer {

class Tracker {
 public:
  // Null in a forked child. It starts at the first launch, so a process that never launches has no thread of ours.
  [[gnu::cold, gnu::noinline]] static Tracker* started();
  static Tracker* if_started() { return only.load(); }

  struct MarkInStream {
    Mark mark;
    const void* stream;
  };
  struct Unfinished {
    LaunchConfig config;
    const KnownKernel* kernel;
  };
  // What is kept for a thread. It passes to a new one when that has ended.
  struct alignas(64) Caller {
    std::atomic<const char*> call;  // that it is in
    std::atomic<word> calls;
    Streak streak;
    RecentKernels kernels;
    word thread = 0;
    std::optional<Unfinished> unfinished;         // in the streak's queue
    std::optional<MarkInStream> blocking_launch;  // under `lock_`; its event comes before the kernel
    word published_calls = 0;
    std::atomic<bool> is_free;
  };
  Caller& caller();

  // False if the launch is not to be followed. Otherwise `mark_end` or `after` ends it.
  bool before(Caller& me, const LaunchCall& launch);
  // For the launch to take as an attribute. Null if its end is to be recorded after it.
  Handle event_to_carry(Caller& me, const LaunchCall& launch);
  // Null if the thread has not launched it of late.
  static RecentKernels::Entry* recent_kernel(Caller& me, const LaunchCall& launch);
  // For a launch that carries its event: the same kernel, by the handle that costs the driver least.
  Handle function_to_launch(const LaunchCall& launch, RecentKernels::Entry* recent) const;
  // Once the streak's event has been carried or recorded.
  void mark_end(Caller& me, const LaunchCall& launch, const RecentKernels::Entry* recent);
  void stop_carrying() { may_carry_ = false; }
  [[gnu::noinline]] void after(Caller& me, const LaunchCall& launch, Result result);

  // Something that can hold a stream up for any time has been put into one.
  void note_stream_wait() { last_launcher_ = nullptr; }
  // Before a capture begins, which may be before the first launch.
  static void note_capture() { ++open_captures; }
  // After one has ended well. One that failed stays counted, which only costs time.
  static void note_end_of_capture() { --open_captures; }
  // Records the end that this thread's last launch lacks.
  [[gnu::noinline]] void flush(Caller& me);
  [[nodiscard]] const Driver& driver() const { return driver_; }
  void forget_handles();
  // The publisher touches no event while the result lives.
  [[nodiscard]] std::unique_lock<std::mutex> hold_queries() { return std::unique_lock(querying_); }
  // The events of a context that has ended or, without one, of all.
  void forget(std::optional<Handle> context);

  // Does not return while a dump is being written.
  [[gnu::cold, gnu::noinline]] void wait_for_dump() const;
  void note_end_of_a_wait() { layout::write(log_.waits_ended, layout::read(log_.waits_ended) + 1); }

 private:
  using Guard = std::unique_lock<std::mutex>;

  struct LogFile : detail::shared_file<Log> {
    LogFile();
  };

  Tracker() : link_(file_.fd(), log_magic), log_(file_.get()) {}
  // Whether work in this stream runs, and is not captured.
  [[nodiscard]] bool is_plain(Handle stream) const;
  [[gnu::cold, gnu::noinline]] Caller& enrol();
  [[gnu::noinline]] bool prepare(Caller& me, Queue queue, const LaunchCall& launch);
  void take_over(Caller& me, const Queue& queue, const LaunchCall& launch);
  void note_blocking(Caller& me, const LaunchCall& launch);
  KnownKernels::Found look_up(Caller& me, const LaunchCall& launch);
  [[gnu::noinline]] void mark_end_of_other(Caller& me, const LaunchCall& launch);
  // For a launch that is not timed yet, since this may wait for the driver.
  const KnownKernel* kernel_with_occupancy(Caller& me, const LaunchCall& launch);
  // Null if none can be made.
  Handle next_event(Caller& me);
  [[gnu::noinline]] Handle restock(Caller& me);
  bool record(Caller& me, Handle stream);
  void drop_if_passed(Guard& guard, const Queue& queue, Mark mark);
  void publish();
  std::optional<Mark> retire(const Queue& queue, std::span<const Mark> marks);

  static inline std::atomic<Tracker*> only;
  static inline std::atomic<int> open_captures;
  static inline pthread_key_t caller_key;

  Driver driver_;
  const DriverCapabilities capabilities_ = capabilities_of(driver_);
  LogFile file_;
  detail::watchdog_link link_;
  Log& log_;

  std::mutex querying_;  // taken before `lock_`
  std::mutex lock_;
  std::atomic<const Caller*> last_launcher_ = nullptr;
  std::atomic<word> serial_ = 0;
  std::atomic<bool> has_dependent_launches_ = false;
  // A launch that blocks needs the next event to mark its start, and dependent ones must have no event between them.
  // A launch that carries one does not ask whether it is captured.
  std::atomic<bool> may_carry_ = capabilities_.shows_carried_events_at_the_end &&
                                 capabilities_.has_only_known_captures && !capabilities_.has_blocking_launches;
  PendingEvents pending_;
  word last_query_ = 0;  // the serial at which a launching thread last looked for events to free
  Queue marked_queue_;   // the last launcher's, once its start has been marked
  std::vector<std::unique_ptr<Caller>> callers_;
  KnownKernels kernels_;
};

}  // namespace warpdog::interposer
