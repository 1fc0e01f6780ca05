#include "instrumentation/launches/tracker.hpp"

#include <algorithm>
#include <thread>

#include <warpdog/detail/quiet_thread.hpp>
#include <warpdog/layout/access.hpp>

#include "instrumentation/environment.hpp"

namespace warpdog::launches {

using namespace std::chrono_literals;

Tracker::LogFile::LogFile() {
  get().magic = log_magic;
  get().version = log_version;
  layout::write_text(get().dumps, environment(dumps_variable));
}

Tracker* Tracker::started() {
  // Never destroyed: launches may come until the process ends.
  [[maybe_unused]] static const bool tried = [] {
    only = new Tracker;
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

// Asking costs a quarter as much as an event.
bool Tracker::is_plain(Handle stream) const {
  int capturing = 0;
  if (open_captures == 0 && manners_.has_only_known_captures) return true;
  return driver_.is_capturing(stream, &capturing) == success && capturing == 0;
}

bool Tracker::before(Caller& me, const Launch& launch) {
  // The event has not been used for hundreds of launches, and the driver is about to write to it.
  for (const word offset : {0, 64, 128, 192})
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<word>(me.spare.handle) + offset), 1);
  Handle context = nullptr;
  if (!is_plain(launch.stream) || driver_.current_context(&context) != success || context == nullptr) return false;
  const Queue queue = {context, launch.stream, launch.stream == per_thread_stream ? &me : nullptr};
  if (launch.is_dependent) {
    has_dependent_launches_ = true;
    // The two are timed as one.
    if (me.unfinished && me.unfinished->queue == queue) me.unfinished.reset();
  }
  if (me.unfinished) flush(me);
  if (last_launcher_ != &me || me.queue != queue) [[unlikely]]
    take_over(me, queue, launch);
  if (manners_.has_blocking_launches) [[unlikely]]
    note_blocking(me, launch);
  return true;
}

// If the kernel hangs, `after` never comes. Loading it, which may mean compiling it, is not part of its time.
void Tracker::note_blocking(Caller& me, const Launch& launch) {
  if (Handle loaded = nullptr; launch.function != nullptr && driver_.load_function(launch.function) != success)
    driver_.load_kernel(&loaded, launch.function);
  me.spare = record(me, me.queue.context, launch.stream);
  const KnownKernel* kernel = kernel_with_occupancy(me, launch);
  const std::lock_guard guard(lock_);
  if (me.spare.handle != nullptr && me.spare.era == era_)
    me.slot->blocking_launch = {{me.spare.handle, ++serial_, kernel, launch.grid, launch.block}, launch.stream};
}

KnownKernels::Found Tracker::kernel_of(const Caller& me, const Launch& launch) {
  const auto [x, y, z] = launch.block;
  return kernels_.of({launch.function, me.queue.context, x * y * z, launch.shared_bytes}, driver_);
}

const KnownKernel* Tracker::kernel_with_occupancy(const Caller& me, const Launch& launch) {
  Guard guard(lock_);
  const auto [kernel, is_new] = kernel_of(me, launch);
  guard.unlock();
  if (is_new) ask_for_occupancy(*kernel, driver_);
  return kernel;
}

void Tracker::note_return(Caller& me) {
  if (!manners_.has_blocking_launches) [[likely]]
    return;
  const std::lock_guard guard(lock_);
  me.slot->blocking_launch.reset();
  note_end_of_a_wait();
}

// Right behind the last launch, a launch can run once that has ended. Otherwise it may have more to wait for.
void Tracker::take_over(Caller& me, const Queue& queue, const Launch& launch) {
  me.queue = queue;
  Guard guard(lock_);
  const bool follows_a_launch = last_launcher_.exchange(&me) != nullptr;
  if (follows_a_launch && marked_queue_ == queue && !has_dependent_launches_) return;
  marked_queue_ = {};
  guard.unlock();
  const Event start = record(me, queue.context, launch.stream);
  guard.lock();
  if (last_launcher_ == &me) marked_queue_ = queue;
  mark(std::move(guard), me, start, queue, launch, nullptr);
}

Handle Tracker::event_to_carry(Caller& me) {
  return may_carry_ && !has_dependent_launches_ ? spare_event(me, me.queue.context) : nullptr;
}

void Tracker::after(Caller& me, const Launch& launch, bool has_carried_event) {
  if (has_dependent_launches_ && !has_carried_event) [[unlikely]] {
    me.unfinished = {me.queue, launch, kernel_with_occupancy(me, launch)};
    return;
  }
  const Event end = has_carried_event ? std::exchange(me.spare, {}) : record(me, me.queue.context, launch.stream);
  Guard guard(lock_);
  const auto [kernel, is_new] = kernel_of(me, launch);
  mark(std::move(guard), me, end, me.queue, launch, kernel);
  // Only now, so that a slow answer cannot hide a hang.
  if (is_new) ask_for_occupancy(*kernel, driver_);
}

void Tracker::flush(Caller& me) {
  if (!me.unfinished) return;
  const Unfinished last = *std::exchange(me.unfinished, std::nullopt);
  Handle context = nullptr;
  if (driver_.current_context(&context) != success || context != last.queue.context || !is_plain(last.launch.stream))
    return;
  const Event end = record(me, context, last.launch.stream);
  mark(Guard(lock_), me, end, last.queue, last.launch, last.kernel);
}

void Tracker::put_back(Event& event) {
  const std::lock_guard guard(lock_);
  if (event.handle != nullptr && event.era == era_) trails_.put_back(event.context, event.handle);
  event = {};
}

void Tracker::find_spare(Caller& me, const void* context) {
  constexpr unsigned without_timing = 2;
  put_back(me.spare);
  Guard guard(lock_);
  me.spare = {trails_.take_spare(context), context, era_};
  guard.unlock();
  if (me.spare.handle == nullptr && driver_.create_event(&me.spare.handle, without_timing) != success) me.spare = {};
}

// Null if none can be made.
Handle Tracker::spare_event(Caller& me, const void* context) {
  if (me.spare.handle == nullptr || me.spare.context != context || me.spare.era != era_) [[unlikely]]
    find_spare(me, context);
  return me.spare.handle;
}

// Without the lock: when a hung stream has filled its queue, recording an event blocks. No handle if it fails.
Tracker::Event Tracker::record(Caller& me, const void* context, Handle stream) {
  if (spare_event(me, context) == nullptr || driver_.record_event(me.spare.handle, stream) != success) return {};
  return std::exchange(me.spare, {});
}

void Tracker::mark(Guard guard, Caller& me, const Event& event, const Queue& queue, const Launch& launch,
                   const KnownKernel* kernel) {
  if (event.handle == nullptr || event.era != era_) return;
  const std::span marks = trails_.add(queue, {event.handle, ++serial_, kernel, launch.grid, launch.block});
  me.spare = {trails_.take_spare(event.context), event.context, event.era};

  // Thousands of events can pile up between two pictures, and fall out of the cache. But a query costs ten records.
  constexpr std::size_t batch = 512, in_flight = 16;
  if (marks.size() % batch == 0) [[unlikely]]
    drop_if_passed(std::move(guard), queue, marks[marks.size() - in_flight]);
}

void Tracker::drop_if_passed(Guard guard, const Queue& queue, Mark mark) {
  guard.unlock();
  int mode = relaxed_capture;
  driver_.exchange_capture_mode(&mode);
  const bool is_passed = driver_.query_event(mark.event) == success;
  driver_.exchange_capture_mode(&mode);
  guard.lock();
  if (is_passed) trails_.drop(queue, mark.serial);
}

void Tracker::forget_handles() {
  const std::lock_guard guard(lock_);
  kernels_.forget_handles();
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
  trails_.forget(context);
  for (const auto& slot : call_slots_) slot->blocking_launch.reset();
  kernels_.forget_handles();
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
std::optional<Mark> Tracker::retire(const Queue& queue, std::span<const Mark> marks) {
  const auto is_passed = [&](const Mark& mark) { return driver_.query_event(mark.event) != not_ready; };
  // Queries get in the way of launches. Where that matters, the GPU is waiting for the host, and one is enough.
  const auto first =
      marks.empty() || is_passed(marks.back()) ? marks.end() : std::ranges::partition_point(marks, is_passed);
  const std::lock_guard guard(lock_);
  trails_.drop(queue, first == marks.begin() ? 0 : std::prev(first)->serial);
  return first != marks.end() ? std::optional(*first) : std::nullopt;
}

void Tracker::publish() {
  if (!link_.keep()) layout::write(log_.hold, 0);
  const std::lock_guard querying(querying_);
  std::map<Queue, std::vector<Mark>> queues;
  std::vector<MarkInStream> blocking;
  std::vector<const char*> calls;
  {
    const std::lock_guard guard(lock_);
    queues = trails_.all();
    for (const auto& slot : call_slots_) {
      if (slot->blocking_launch) blocking.push_back(*slot->blocking_launch);
      if (const char* name = slot->name;
          std::exchange(slot->published, slot->serial) == slot->serial && name != nullptr)
        calls.push_back(name);
    }
  }
  std::map<word, MarkInStream> running;
  for (const auto& [queue, marks] : queues)
    if (const auto mark = retire(queue, marks); mark && mark->kernel != nullptr)
      running[mark->serial] = {*mark, queue.stream};
  for (const MarkInStream& launch : blocking)
    if (driver_.query_event(launch.mark.event) == success) running[launch.mark.serial] = launch;

  layout::write(log_.sequence, log_.sequence + 1);
  std::atomic_thread_fence(std::memory_order_release);
  Picture& picture = log_.picture;
  picture.running_count = picture.call_count = 0;
  for (const auto& [serial, launch] : running) {
    if (picture.running_count == max_running) break;
    const auto& [mark, stream] = launch;
    Running& entry = picture.running[picture.running_count++] = {
        serial, stream, mark.grid, mark.block, mark.kernel->sms, mark.kernel->blocks_per_sm, {}};
    layout::write_text(entry.name, mark.kernel->name);
  }
  for (const char* call : calls)
    if (picture.call_count < max_calls) layout::write_text(picture.calls[picture.call_count++].name, call);
  layout::write(log_.sequence, log_.sequence + 1);
}

}  // namespace warpdog::launches
