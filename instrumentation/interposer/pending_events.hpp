// The events that have been recorded in each stream, and those that are free again. It is not thread-safe.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "instrumentation/interposer/known_kernels.hpp"

namespace warpdog::interposer {

struct Queue {
  const void* context = nullptr;
  const void* stream = nullptr;
  word thread = 0;  // of a per-thread stream

  auto operator<=>(const Queue&) const = default;
  bool operator==(const Queue& other) const {
    return usually(context == other.context) && usually(stream == other.stream) && usually(thread == other.thread);
  }
};

// A point in a stream: the end of a launch, or, without a kernel, the point from which the next one can run.
struct Mark {
  Handle event;
  word serial;
  const KnownKernel* kernel;
  std::array<std::uint32_t, 3> grid, block;
};

class PendingEvents {
 public:
  // At least one, in order. Another thread's later ones may be here already.
  void add(const Queue& queue, std::span<const Mark> more) {
    std::vector<Mark>& marks = marks_[queue];
    const auto first = marks.insert(marks.end(), more.begin(), more.end());
    if (first != marks.begin() && std::prev(first)->serial > first->serial)
      std::ranges::inplace_merge(marks, first, {}, &Mark::serial);
  }

  // The context's queue that has the most marks, and those, the oldest first.
  [[nodiscard]] std::pair<Queue, std::span<const Mark>> longest(const void* context) const {
    std::pair<Queue, std::span<const Mark>> found;
    for (const auto& [queue, marks] : marks_)
      if (queue.context == context && marks.size() > found.second.size()) found = {queue, marks};
    return found;
  }

  // Returns how many the context had for it.
  std::size_t take_spares(const void* context, std::span<Handle> into) {
    std::vector<Handle>& spare = spare_[context];
    const std::span taken = std::span(spare).last(std::min(into.size(), spare.size()));
    std::ranges::copy(taken, into.begin());
    spare.resize(spare.size() - taken.size());
    return taken.size();
  }

  void put_back(const void* context, std::span<const Handle> events) {
    std::vector<Handle>& spare = spare_[context];
    spare.insert(spare.end(), events.begin(), events.end());
  }

  // Frees the events up to a mark that the stream has passed.
  void drop(const Queue& queue, word last_serial) {
    const auto found = marks_.find(queue);
    if (found == marks_.end()) return;
    std::vector<Mark>& marks = found->second;
    const auto kept = std::ranges::upper_bound(marks, last_serial, {}, &Mark::serial);
    std::ranges::transform(marks.begin(), kept, std::back_inserter(spare_[queue.context]), &Mark::event);
    marks.erase(marks.begin(), kept);
    if (marks.empty()) marks_.erase(found);
  }

  // The events of a context that has ended or, without one, of all.
  void forget(std::optional<Handle> context) {
    std::erase_if(marks_, [&](const auto& entry) { return !context || entry.first.context == *context; });
    std::erase_if(spare_, [&](const auto& entry) { return !context || entry.first == *context; });
  }

  [[nodiscard]] const std::map<Queue, std::vector<Mark>>& all() const { return marks_; }

 private:
  std::map<Queue, std::vector<Mark>> marks_;
  std::map<const void*, std::vector<Handle>> spare_;  // by context
};

}  // namespace warpdog::interposer
