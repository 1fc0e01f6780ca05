// The marks that one thread sets in one stream, one after the other. It takes their events from the pending ones in
// advance, and so adds a mark without a lock.
#pragma once

#include <atomic>

#include "instrumentation/interposer/pending_events.hpp"

namespace warpdog::interposer {

class Streak {
 public:
  // For its thread.

  [[nodiscard]] const Queue& queue() const { return queue_; }
  // For the next mark. Null if none is left.
  [[nodiscard]] Handle event() const {
    const std::size_t next = used_;
    return usually(next < usable_) ? events_[next] : nullptr;
  }

  // The next two have not been used for hundreds of launches, and the driver is about to write to them. Without this,
  // its wait for memory is a third of the log's cost. A prefetch of a wrong or dead address does no harm.
  void prefetch_events() const {
    constexpr std::size_t event_bytes = 512, line_bytes = 64;  // in driver 580; an event need not begin a line
    const std::size_t next = used_;
#pragma GCC unroll 2
    for (std::size_t ahead = 0; ahead < 2; ++ahead) {
      const auto event = reinterpret_cast<word>(events_[(next + ahead) % most_marks]);
#pragma GCC unroll 9
      for (word offset = 0; offset <= event_bytes; offset += line_bytes)
        __builtin_prefetch(reinterpret_cast<const void*>(event + offset), 1);
    }
  }

  // Once `event` has been recorded.
  void add(word serial, const KnownKernel* kernel, const LaunchConfig& config) {
    const std::size_t next = used_;
    marks_[next] = {events_[next], serial, kernel, config.grid, config.block};
    used_.store(next + 1, std::memory_order_release);
  }

  // For its thread, under the lock of the pending.

  // Its events serve any stream of their context.
  void move_to(const Queue& queue, PendingEvents& pending) {
    if (queue.context != queue_.context) return restart(queue, pending);
    hand_over(pending);
    queue_ = queue;
  }

  void restart(const Queue& queue, PendingEvents& pending) {
    hand_over(pending);
    if (used_ < usable_) pending.put_back(queue_.context, std::span(events_).subspan(used_, usable_ - used_));
    queue_ = queue;
    handed_over_ = 0;
    used_.store(0, std::memory_order_relaxed);
    usable_.store(pending.take_spares(queue.context, events_), std::memory_order_relaxed);
  }

  // For any thread, under the lock of the pending.

  void hand_over(PendingEvents& pending) {
    const std::size_t end = std::min(used_.load(), usable_.load()), first = std::exchange(handed_over_, end);
    if (first < end) pending.add(queue_, std::span(marks_).subspan(first, end - first));
  }

  // The events of a context that has ended or, without one, of any.
  void forget(std::optional<Handle> context) {
    if (!context || queue_.context == *context) usable_ = 0;
  }

 private:
  static constexpr std::size_t most_marks = 64;

  Queue queue_;
  std::atomic<std::size_t> used_ = 0, usable_ = 0;
  std::size_t handed_over_ = 0;
  std::array<Handle, most_marks> events_{};
  std::array<Mark, most_marks> marks_{};
};

}  // namespace warpdog::interposer
