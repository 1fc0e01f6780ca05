// The work in one stream that has not been seen to end, in spans that each end with an event. It is not thread-safe.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "instrumentation/interposer/known_kernels.hpp"
#include "instrumentation/interposer/stacks.hpp"

namespace warpdog::interposer {

// What one call puts into a stream.
struct Work {
  enum class Kind { kernel, graph, transfer };

  Kind kind;
  Handle stream;  // never null
  Handle function = nullptr;
  std::array<std::uint32_t, 3> grid{}, block{};
  std::uint32_t shared_bytes = 0;
  bool is_dependent = false;  // it may overlap the kernel before it, unless something stands between the two
};

struct Span {
  word first = 0, last = 0;  // serial numbers; zero while it is empty
  Handle end = nullptr;      // null until it has been recorded
  std::uint32_t slots = 0;   // that it is taken to fill in the driver's queue
  std::uint32_t launches = 0;
  const KnownKernel* kernel = nullptr;  // of the last launch
  std::array<std::uint32_t, 3> grid{}, block{};
  bool are_alike = true;
  bool has_graph = false, has_transfer = false;
  bool is_timed = false;  // it is one launch, and the span before it ends where the launch can start
  // These two only of one that is timed.
  CollectiveCall collective{};
  std::shared_ptr<const Origin> origin;
};

class Backlog {
 public:
  [[nodiscard]] bool empty() const { return closed_.empty() && open_.first == 0; }
  [[nodiscard]] std::uint32_t slots() const { return slots_; }
  [[nodiscard]] const Span& oldest() const { return closed_.empty() ? open_ : closed_.front(); }
  // What has come since the last event.
  [[nodiscard]] const Span& open() const { return open_; }
  [[nodiscard]] const std::deque<Span>& closed() const { return closed_; }

  // `kernel` is null for a transfer.
  void add(word serial, const Work& work, const KnownKernel* kernel) {
    // The driver does not say how much room a graph takes.
    constexpr std::uint32_t slots_of_a_graph = 32;
    const std::uint32_t slots = work.kind == Work::Kind::graph ? slots_of_a_graph : 1;
    if (open_.first == 0) open_.first = serial;
    open_.last = serial;
    open_.slots += slots;
    slots_ += slots;
    open_.has_graph |= work.kind == Work::Kind::graph;
    open_.has_transfer |= work.kind == Work::Kind::transfer;
    if (kernel == nullptr) return;
    open_.are_alike &= open_.launches++ == 0 || (open_.kernel == kernel && open_.grid == work.grid);
    std::tie(open_.kernel, open_.grid, open_.block) = std::tie(kernel, work.grid, work.block);
  }

  // Ends the open span, even if it is empty. `serial` is newer than all its work, and names it for `set_end`.
  Span& close(word serial, bool is_timed) {
    Span& span = closed_.emplace_back(std::exchange(open_, {}));
    if (span.first == 0) span.first = serial;
    span.last = serial;
    span.is_timed = is_timed;
    return span;
  }

  // The one that was closed with this serial number. Null if it is gone.
  Span* find(word serial) {
    const auto span = std::ranges::lower_bound(closed_, serial, {}, &Span::last);
    return span != closed_.end() && span->last == serial ? &*span : nullptr;
  }

  // False if the span is gone. One that has got no event is dropped, since its end could never be seen.
  bool set_end(word serial, Handle event) {
    const auto span = std::ranges::lower_bound(closed_, serial, {}, &Span::last);
    if (span == closed_.end() || span->last != serial) return false;
    span->end = event;
    if (event != nullptr) return true;
    slots_ -= span->slots;
    closed_.erase(span);
    return false;
  }

  // All work up to this serial number has ended. The events that are free again go to `spare`.
  void drop_through(word serial, std::vector<Handle>& spare) {
    for (; !closed_.empty() && closed_.front().last <= serial; closed_.pop_front()) {
      slots_ -= closed_.front().slots;
      if (closed_.front().end != nullptr) spare.push_back(closed_.front().end);
    }
    if (open_.last <= serial) slots_ -= std::exchange(open_, {}).slots;
  }

 private:
  std::deque<Span> closed_;
  Span open_;
  std::uint32_t slots_ = 0;
};

}  // namespace warpdog::interposer
