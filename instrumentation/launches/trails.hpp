// The events that have been recorded in each stream, and those that are free again. It is not thread-safe.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "instrumentation/launches/known_kernels.hpp"

namespace warpdog::launches {

struct Queue {
  const void* context = nullptr;
  const void* stream = nullptr;
  const void* thread = nullptr;  // of a per-thread stream

  auto operator<=>(const Queue&) const = default;
};

// A point in a stream: the end of a launch, or, without a kernel, the point from which the next one can run.
struct Mark {
  Handle event;
  word serial;
  const KnownKernel* kernel;
  std::array<std::uint32_t, 3> grid, block;
};

class Trails {
 public:
  // Returns the queue's marks, the oldest first.
  std::span<const Mark> add(const Queue& queue, const Mark& mark) {
    if (queue != latest_) [[unlikely]]
      turn_to(queue);
    latest_marks_->push_back(mark);
    return *latest_marks_;
  }

  // Null if the context has none.
  Handle take_spare(const void* context) {
    std::vector<Handle>& spare = context == latest_.context ? *latest_spare_ : spare_in(context);
    if (spare.empty()) return nullptr;
    Handle event = spare.back();
    spare.pop_back();
    return event;
  }

  void put_back(const void* context, Handle event) { spare_in(context).push_back(event); }

  // Frees the events up to a mark that the stream has passed.
  void drop(const Queue& queue, word last_serial) {
    const auto found = marks_.find(queue);
    if (found == marks_.end()) return;
    std::vector<Mark>& marks = found->second;
    const auto kept = std::ranges::upper_bound(marks, last_serial, {}, &Mark::serial);
    std::ranges::transform(marks.begin(), kept, std::back_inserter(spare_in(queue.context)), &Mark::event);
    marks.erase(marks.begin(), kept);
    if (marks.empty() && queue != latest_) marks_.erase(found);
  }

  // The events of a context that has ended or, without one, of all.
  void forget(std::optional<Handle> context) {
    latest_ = {};
    std::erase_if(marks_, [&](const auto& entry) { return !context || entry.first.context == *context; });
    std::erase_if(spare_, [&](const auto& entry) { return !context || entry.first == *context; });
  }

  [[nodiscard]] const std::map<Queue, std::vector<Mark>>& all() const { return marks_; }

 private:
  [[gnu::noinline]] std::vector<Handle>& spare_in(const void* context) { return spare_[context]; }

  [[gnu::noinline]] void turn_to(const Queue& queue) {
    latest_ = queue;
    latest_marks_ = &marks_[queue];
    latest_spare_ = &spare_in(queue.context);
  }

  // A launch mostly follows one in the same stream, and then searches neither map. No queue's context is null.
  Queue latest_;
  std::vector<Mark>* latest_marks_ = nullptr;
  std::vector<Handle>* latest_spare_ = nullptr;
  std::map<Queue, std::vector<Mark>> marks_;
  std::map<const void*, std::vector<Handle>> spare_;  // by context
};

}  // namespace warpdog::launches
