#include "instrumentation/launches/tracker.hpp"

#include <algorithm>
#include <thread>

#include <warpdog/detail/quiet_thread.hpp>
#include <warpdog/layout/access.hpp>

#include "instrumentation/environment.hpp"

namespace warpdog::launches {

using namespace std::chrono_literals;

Tracker* Tracker::started() {
  // Never destroyed: launches may come until the process ends.
  [[maybe_unused]] static const bool tried = [] {
    auto* file = new detail::shared_file<Log>;
    file->get().magic = log_magic;
    file->get().version = log_version;
    layout::write_text(file->get().dumps, environment(dumps_variable));
    only = new Tracker(*file);
    // A child has no publisher, and must not keep its parent's connection open.
    pthread_atfork(nullptr, nullptr, [] {
      if (Tracker* inherited = only.exchange(nullptr)) inherited->link_.drop();
    });
    std::atexit([] {
      Tracker* last = only.exchange(nullptr);
      if (last == nullptr) return;
      last->obey_hold();
      last->note_end_of_a_wait();
      const auto before_the_driver_ends = last->hold_queries();
      last->forget(std::nullopt);
    });
    detail::quiet_thread([tracker = only.load()] {
      int mode = relaxed_capture;
      tracker->driver_.exchange_capture_mode(&mode);
      for (;; std::this_thread::sleep_for(20ms)) tracker->publish();
    }).detach();
    return true;
  }();
  return if_started();
}

// Asking costs a quarter as much as an event. A newer driver may have ways to begin a capture that are not hooked.
bool Tracker::is_plain(Handle stream) const {
  constexpr int newest_known_driver = 13'000;
  int capturing = 0;
  if (!has_captured && driver_version_ <= newest_known_driver) return true;
  return driver_.is_capturing(stream, &capturing) == success && capturing == 0;
}

bool Tracker::before(Caller& me, const Launch& launch) {
  Handle context = nullptr;
  if (!is_plain(launch.stream) || driver_.current_context(&context) != success || context == nullptr) return false;
  const Queue queue = {context, launch.stream, launch.stream == per_thread_stream ? &me : nullptr};
  if (launch.is_dependent) {
    has_dependent_launches_ = true;
    // The two are timed as one.
    if (me.unfinished && me.unfinished->queue == queue) me.unfinished.reset();
  }
  if (me.unfinished) flush(me);
  // Right behind the last launch, it can run once that has ended. Otherwise it may have more to wait for.
  if (last_launcher_ == &me && std::ranges::equal(me.queue, queue)) [[likely]]
    return true;
  last_launcher_ = &me;
  me.queue = queue;
  const Event start = record(me, context, launch.stream);
  mark(Guard(lock_), me, start, queue, launch, nullptr);
  return true;
}

void Tracker::after(Caller& me, const Launch& launch) {
  if (has_dependent_launches_) [[unlikely]] {
    const std::lock_guard guard(lock_);
    me.unfinished = {me.queue, launch, name_of(launch.function)};
    return;
  }
  const Event end = record(me, me.queue[0], launch.stream);
  Guard guard(lock_);
  const std::string* name = name_of(launch.function);
  mark(std::move(guard), me, end, me.queue, launch, name);
}

void Tracker::flush(Caller& me) {
  if (!me.unfinished) return;
  const Unfinished last = *std::exchange(me.unfinished, std::nullopt);
  Handle context = nullptr;
  if (driver_.current_context(&context) != success || context != last.queue[0] || !is_plain(last.launch.stream)) return;
  const Event end = record(me, context, last.launch.stream);
  mark(Guard(lock_), me, end, last.queue, last.launch, last.name);
}

void Tracker::put_back(Event& event) {
  const std::lock_guard guard(lock_);
  if (event.handle != nullptr && event.era == era_) spare_events_[event.context].push_back(event.handle);
  event = {};
}

// Without the lock: when a hung stream has filled its queue, recording an event blocks. No handle if it fails.
Tracker::Event Tracker::record(Caller& me, const void* context, Handle stream) {
  constexpr unsigned without_timing = 2;
  if (me.spare.handle == nullptr || me.spare.context != context || me.spare.era != era_) [[unlikely]] {
    put_back(me.spare);
    Guard guard(lock_);
    me.spare = take_spare(context);
    guard.unlock();
    if (me.spare.handle == nullptr && driver_.create_event(&me.spare.handle, without_timing) != success)
      return me.spare = {};
  }
  return driver_.record_event(me.spare.handle, stream) == success ? std::exchange(me.spare, {}) : Event{};
}

Tracker::Event Tracker::take_spare(const void* context) {
  Event event{nullptr, context, era_};
  if (std::vector<Handle>& spare = spare_events_[context]; !spare.empty()) {
    event.handle = spare.back();
    spare.pop_back();
  }
  return event;
}

void Tracker::mark(Guard guard, Caller& me, const Event& event, const Queue& queue, const Launch& launch,
                   const std::string* name) {
  if (event.handle == nullptr || event.era != era_) return;
  me.spare = take_spare(event.context);
  std::deque<Mark>& marks = queues_[queue];
  marks.push_back({event.handle, ++serial_, name, launch});

  // A few events that stay in the cache cost less than the thousands that pile up between two pictures.
  constexpr std::size_t batch = 64;
  if (marks.size() % batch != 0) [[likely]]
    return;
  const Mark recent = marks[marks.size() - batch / 4];
  guard.unlock();
  int mode = relaxed_capture;
  driver_.exchange_capture_mode(&mode);
  const bool is_passed = driver_.query_event(recent.event) == success;
  driver_.exchange_capture_mode(&mode);
  guard.lock();
  if (is_passed) drop_marks(queue, recent.serial);
}

void Tracker::drop_marks(const Queue& queue, word last_serial) {
  std::deque<Mark>& marks = queues_[queue];
  std::vector<Handle>& spare = spare_events_[queue[0]];
  for (; !marks.empty() && marks.front().serial <= last_serial; marks.pop_front()) spare.push_back(marks.front().event);
  if (marks.empty()) queues_.erase(queue);
}

const std::string* Tracker::name_of(Handle function) {
  const std::string*& known = name_of_function_[function];
  if (known != nullptr) return known;
  const char* name = function == nullptr ? "a CUDA graph" : "";
  if (function != nullptr && driver_.function_name(&name, function) != success &&
      driver_.kernel_name(&name, function) != success)
    name = "";
  return known = &*names_.emplace(name).first;
}

void Tracker::forget_names() {
  const std::lock_guard guard(lock_);
  name_of_function_.clear();
}

Handle Tracker::primary_context(int device) const {
  unsigned flags = 0;
  int is_active = 0;
  Handle context = nullptr;
  if (driver_.primary_state(device, &flags, &is_active) == success && is_active != 0 &&
      driver_.retain_primary(&context, device) == success)
    driver_.release_primary(device);
  return context;
}

void Tracker::forget(std::optional<Handle> context) {
  const std::lock_guard guard(lock_);
  ++era_;
  std::erase_if(queues_, [&](const auto& entry) { return !context || entry.first[0] == *context; });
  std::erase_if(spare_events_, [&](const auto& entry) { return !context || entry.first == *context; });
  name_of_function_.clear();
  last_launcher_ = nullptr;
}

Tracker::Caller& Tracker::caller() {
  thread_local Caller me;
  if (me.slot == nullptr) [[unlikely]]
    enrol(me);
  return me;
}

// Calls that come after the lease has ended may share the slot with its next thread.
void Tracker::enrol(Caller& me) {
  const std::lock_guard guard(lock_);
  const auto free = std::ranges::find_if(call_slots_, [](const auto& slot) { return slot->is_free.exchange(false); });
  me.slot = free != call_slots_.end() ? free->get() : call_slots_.emplace_back(std::make_unique<CallSlot>()).get();
  thread_local const std::unique_ptr<Caller, void (*)(Caller*)> lease(&me, [](Caller* leaving) {
    if (Tracker* tracker = if_started()) tracker->put_back(leaving->spare);
    leaving->slot->is_free = true;
  });
}

void Tracker::obey_hold() const {
  while (layout::read(log_.hold) != 0) std::this_thread::sleep_for(10ms);
}

// Drops the marks that the stream has passed, and returns the first that it has not. An event that is reused meanwhile
// makes a launch that has ended look alive, for one picture.
std::optional<Tracker::Mark> Tracker::retire(const Queue& queue) {
  std::unique_lock guard(lock_);
  const std::vector<Mark> known(queues_[queue].begin(), queues_[queue].end());
  guard.unlock();
  const auto first = std::ranges::partition_point(
      known, [&](const Mark& mark) { return driver_.query_event(mark.event) != not_ready; });
  guard.lock();
  drop_marks(queue, first == known.begin() ? 0 : std::prev(first)->serial);
  return first != known.end() ? std::optional(*first) : std::nullopt;
}

void Tracker::publish() {
  if (!link_.keep()) layout::write(log_.hold, 0);
  const std::lock_guard querying(querying_);
  std::vector<Queue> queues;
  std::vector<const char*> calls;
  {
    const std::lock_guard guard(lock_);
    for (const auto& [queue, marks] : queues_) queues.push_back(queue);
    for (const auto& slot : call_slots_)
      if (const char* name = slot->name;
          std::exchange(slot->published, slot->serial) == slot->serial && name != nullptr)
        calls.push_back(name);
  }
  std::map<word, Mark> running;
  for (const Queue& queue : queues)
    if (const auto mark = retire(queue); mark && mark->name != nullptr) running.emplace(mark->serial, *mark);

  layout::write(log_.sequence, log_.sequence + 1);
  std::atomic_thread_fence(std::memory_order_release);
  Picture& picture = log_.picture;
  picture.running_count = picture.call_count = 0;
  for (const auto& [serial, mark] : running) {
    if (picture.running_count == max_running) break;
    Running& entry = picture.running[picture.running_count++] = {serial, mark.launch.grid, mark.launch.block, {}};
    layout::write_text(entry.name, *mark.name);
  }
  for (const char* call : calls)
    if (picture.call_count < max_calls) layout::write_text(picture.calls[picture.call_count++].name, call);
  layout::write(log_.sequence, log_.sequence + 1);
}

}  // namespace warpdog::launches
