// Follows launches through their streams with events, and publishes those that are running.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <warpdog/detail/link.hpp>

#include "instrumentation/launches/known_kernels.hpp"
#include "instrumentation/launches/manners.hpp"
#include "instrumentation/launches/trails.hpp"

namespace warpdog::launches {

struct Launch {
  Handle function = nullptr;  // null for a graph
  Handle stream = nullptr;
  std::array<std::uint32_t, 3> grid{}, block{};
  std::uint32_t shared_bytes = 0;
  bool is_dependent = false;  // it may overlap the kernel before it, so nothing may stand between the two
};

class Tracker {
 public:
  // Null in a forked child. It starts at the first launch, so a process that never launches has no thread of ours.
  [[gnu::cold, gnu::noinline]] static Tracker* started();
  static Tracker* if_started() { return only.load(); }

  struct MarkInStream {
    Mark mark;
    const void* stream;
  };
  // Where a thread notes the call that it is in.
  struct CallSlot {
    std::atomic<const char*> name;
    std::atomic<word> serial;
    word published = 0;
    std::atomic<bool> is_free;
    std::optional<MarkInStream> blocking_launch;  // under `lock_`; its event comes before the kernel
  };
  struct Unfinished {
    Queue queue;
    Launch launch;
    const KnownKernel* kernel;
  };
  struct Event {
    Handle handle = nullptr;
    const void* context = nullptr;
    word era = 0;
  };
  // What is a thread's own. It has no destructor, since calls still come while the thread's variables are destroyed.
  struct Caller {
    CallSlot* slot = nullptr;
    Queue queue;  // of its last launch
    Event spare;  // so that a launch takes the lock once
    std::optional<Unfinished> unfinished;
  };
  [[gnu::noinline]] Caller& caller();

  // Around a launch. False if it is not to be followed.
  bool before(Caller& me, const Launch& launch);
  void after(Caller& me, const Launch& launch, bool has_carried_event);
  // For a followed launch to take as an attribute. Null if its end is to be recorded after it.
  Handle event_to_carry(Caller& me);
  void stop_carrying() { may_carry_ = false; }
  // As soon as the call of a followed launch has returned, with any result.
  void note_return(Caller& me);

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
  // Null if it is not active.
  [[nodiscard]] Handle primary_context(int device) const;
  // The publisher touches no event while the result lives.
  [[nodiscard]] std::unique_lock<std::mutex> hold_queries() { return std::unique_lock(querying_); }
  // The events of a context that has ended or, without one, of all.
  void forget(std::optional<Handle> context);

  // Does not return while a dump is being written.
  [[gnu::cold, gnu::noinline]] void obey_hold() const;
  void note_end_of_a_wait() { layout::write(log_.waits_ended, layout::read(log_.waits_ended) + 1); }

 private:
  using Guard = std::unique_lock<std::mutex>;

  struct LogFile : detail::shared_file<Log> {
    LogFile();
  };

  Tracker() : link_(file_.fd(), log_magic), log_(file_.get()) {}
  // Whether work in this stream runs, and is not captured.
  [[nodiscard]] bool is_plain(Handle stream) const;
  [[gnu::cold, gnu::noinline]] void enrol(Caller& me);
  [[gnu::cold, gnu::noinline]] void put_back(Event& event);
  [[gnu::cold, gnu::noinline]] void find_spare(Caller& me, const void* context);
  [[gnu::noinline]] void take_over(Caller& me, const Queue& queue, const Launch& launch);
  [[gnu::cold, gnu::noinline]] void note_blocking(Caller& me, const Launch& launch);
  // Under `lock_`.
  KnownKernels::Found kernel_of(const Caller& me, const Launch& launch);
  // For a launch that is not timed yet, since this may wait for the driver.
  [[gnu::noinline]] const KnownKernel* kernel_with_occupancy(const Caller& me, const Launch& launch);
  Handle spare_event(Caller& me, const void* context);
  Event record(Caller& me, const void* context, Handle stream);
  void mark(Guard guard, Caller& me, const Event& event, const Queue& queue, const Launch& launch,
            const KnownKernel* kernel);
  [[gnu::cold, gnu::noinline]] void drop_if_passed(Guard guard, const Queue& queue, Mark mark);
  void publish();
  std::optional<Mark> retire(const Queue& queue, std::span<const Mark> marks);

  static inline std::atomic<Tracker*> only;
  static inline std::atomic<int> open_captures;

  Driver driver_;
  const Manners manners_ = manners_of(driver_);
  LogFile file_;
  detail::watchdog_link link_;
  Log& log_;

  std::mutex querying_;  // taken before `lock_`
  std::mutex lock_;
  std::atomic<const Caller*> last_launcher_ = nullptr;
  word serial_ = 0;
  std::atomic<word> era_ = 0;  // counts the ends of contexts
  std::atomic<bool> has_dependent_launches_ = false;
  // A launch that blocks needs the spare event to mark its start.
  std::atomic<bool> may_carry_ = manners_.shows_carried_events_at_the_end && !manners_.has_blocking_launches;
  Trails trails_;
  Queue marked_queue_;  // the last launcher's, once its start has been marked
  std::vector<std::unique_ptr<CallSlot>> call_slots_;
  KnownKernels kernels_;
};

}  // namespace warpdog::launches
