#include "instrumentation/interposer/tracker.hpp"

#include <algorithm>
#include <thread>

#include <warpdog/detail/quiet_thread.hpp>
#include <warpdog/layout/access.hpp>

#include "instrumentation/system/environment.hpp"

namespace warpdog::interposer {

using namespace std::chrono_literals;

namespace {

KernelUse use_in(const Queue& queue, const LaunchCall& launch) {
  const auto [x, y, z] = launch.config.block;
  return {launch.function, queue.context, x * y * z, launch.config.shared_bytes};
}

// This may load it, as its launch would.
[[gnu::cold, gnu::noinline]] Handle in_current_context(const RecentKernels::Entry& recent, const Driver& driver) {
  Handle function = nullptr;
  const bool is_found = recent.kernel->is_contextless && driver.load_kernel(&function, recent.use.function) == success;
  return is_found ? function : recent.use.function;
}

}  // namespace

Tracker::LogFile::LogFile() {
  get().magic = log_magic;
  get().version = log_version;
  layout::write_text(get().dumps, environment(dumps_variable));
}

Tracker* Tracker::started() {
  // Never destroyed: launches may come until the process ends.
  [[maybe_unused]] static const bool tried = [] {
    // Unlike a thread-local object, a key can be set again by a call that comes while its thread is ending.
    if (pthread_key_create(&caller_key, [](void* leaving) { static_cast<Caller*>(leaving)->is_free = true; }) != 0)
      return false;
    only = new Tracker;
    // A child has no publisher, and must not keep its parent's connection open.
    pthread_atfork(nullptr, nullptr, [] {
      if (Tracker* inherited = only.exchange(nullptr)) inherited->link_.drop();
    });
    std::atexit([] {
      Tracker* last = only.exchange(nullptr);
      if (last == nullptr) return;
      last->wait_for_dump();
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
  if (open_captures == 0 && capabilities_.has_only_known_captures) return true;
  return driver_.is_capturing(stream, &capturing) == success && capturing == 0;
}

bool Tracker::before(Caller& me, const LaunchCall& launch) {
  me.streak.prefetch_events();
  Handle context = nullptr;
  driver_.current_context(&context);
  const Queue queue = {context, launch.config.stream,
                       usually(launch.config.stream != per_thread_stream) ? 0 : me.thread};
  // While launches carry events, one that just follows the thread's last needs nothing.
  return (usually(may_carry_) && usually(open_captures == 0) && usually(last_launcher_ == &me) &&
          me.streak.queue() == queue && usually(!launch.is_dependent)) ||
         prepare(me, queue, launch);
}

bool Tracker::prepare(Caller& me, Queue queue, const LaunchCall& launch) {
  if (queue.context == nullptr || !is_plain(launch.config.stream)) return false;
  if (launch.is_dependent) {
    // In this order: a thread that leaves a launch unfinished must come here for its next.
    stop_carrying();
    has_dependent_launches_ = true;
    // The two are timed as one.
    if (me.streak.queue() == queue) me.unfinished.reset();
  }
  flush(me);
  if (last_launcher_ != &me || me.streak.queue() != queue) take_over(me, queue, launch);
  if (capabilities_.has_blocking_launches) note_blocking(me, launch);
  return true;
}

// Right behind the last launch, a launch can run once that has ended. Otherwise it may have more to wait for.
void Tracker::take_over(Caller& me, const Queue& queue, const LaunchCall& launch) {
  Guard guard(lock_);
  if (me.streak.queue() != queue) me.streak.move_to(queue, pending_);
  const bool follows_a_launch = last_launcher_.exchange(&me) != nullptr;
  if (follows_a_launch && marked_queue_ == queue && !has_dependent_launches_) return;
  marked_queue_ = {};
  guard.unlock();
  if (record(me, launch.config.stream)) me.streak.add(++serial_, nullptr, launch.config);
  guard.lock();
  if (last_launcher_ == &me) marked_queue_ = queue;
}

// If the kernel hangs, `after` never comes. Loading it, which may mean compiling it, is not part of its time.
void Tracker::note_blocking(Caller& me, const LaunchCall& launch) {
  if (Handle loaded = nullptr; launch.function != nullptr && driver_.load_function(launch.function) != success)
    driver_.load_kernel(&loaded, launch.function);
  const LaunchConfig& config = launch.config;
  if (!record(me, config.stream)) return;
  const KnownKernel* kernel = kernel_with_occupancy(me, launch);
  const std::lock_guard guard(lock_);
  if (Handle start = me.streak.event(); start != nullptr)
    me.blocking_launch = {{start, ++serial_, kernel, config.grid, config.block}, config.stream};
}

RecentKernels::Entry* Tracker::recent_kernel(Caller& me, const LaunchCall& launch) {
  return me.kernels.find(use_in(me.streak.queue(), launch));
}

KnownKernels::Found Tracker::look_up(Caller& me, const LaunchCall& launch) {
  const KernelUse use = use_in(me.streak.queue(), launch);
  const std::lock_guard guard(lock_);
  const KnownKernels::Found found = kernels_.of(use, driver_);
  me.kernels.keep(use, found.kernel);
  return found;
}

const KnownKernel* Tracker::kernel_with_occupancy(Caller& me, const LaunchCall& launch) {
  if (const RecentKernels::Entry* recent = recent_kernel(me, launch)) return recent->kernel;
  const auto [kernel, is_new] = look_up(me, launch);
  if (is_new) ask_for_occupancy(*kernel, driver_);
  return kernel;
}

Handle Tracker::event_to_carry(Caller& me, const LaunchCall& launch) {
  return usually(launch.can_carry_event) && usually(may_carry_) ? next_event(me) : nullptr;
}

// The driver finds a CUkernel's CUfunction anew for each launch, in the stream's context. That is known to be the
// current one only for a default stream.
Handle Tracker::function_to_launch(const LaunchCall& launch, RecentKernels::Entry* recent) const {
  const bool is_default = launch.config.stream == legacy_stream || launch.config.stream == per_thread_stream;
  if (!usually(recent != nullptr) || !usually(is_default)) return launch.function;
  if (recent->in_context == nullptr) recent->in_context = in_current_context(*recent, driver_);
  return recent->in_context;
}

void Tracker::after(Caller& me, const LaunchCall& launch, Result result) {
  if (capabilities_.has_blocking_launches) {
    const std::lock_guard guard(lock_);
    me.blocking_launch.reset();
    note_end_of_a_wait();
  }
  if (result != success) return;
  if (has_dependent_launches_)
    me.unfinished = {launch.config, kernel_with_occupancy(me, launch)};
  else if (record(me, launch.config.stream))
    mark_end(me, launch, recent_kernel(me, launch));
}

void Tracker::mark_end(Caller& me, const LaunchCall& launch, const RecentKernels::Entry* recent) {
  if (!usually(recent != nullptr)) return mark_end_of_other(me, launch);
  me.streak.add(++serial_, recent->kernel, launch.config);
}

void Tracker::mark_end_of_other(Caller& me, const LaunchCall& launch) {
  const word serial = ++serial_;
  const auto [kernel, is_new] = look_up(me, launch);
  me.streak.add(serial, kernel, launch.config);
  // Only now, so that a slow answer cannot hide a hang.
  if (is_new) ask_for_occupancy(*kernel, driver_);
}

void Tracker::flush(Caller& me) {
  if (!me.unfinished) return;
  const auto [config, kernel] = *std::exchange(me.unfinished, std::nullopt);
  Handle context = nullptr;
  driver_.current_context(&context);
  if (context == me.streak.queue().context && is_plain(config.stream) && record(me, config.stream))
    me.streak.add(++serial_, kernel, config);
}

// Without the lock: when a hung stream has filled its queue, recording an event blocks.
bool Tracker::record(Caller& me, Handle stream) {
  Handle event = next_event(me);
  return event != nullptr && driver_.record_event(event, stream) == success;
}

Handle Tracker::next_event(Caller& me) {
  Handle event = me.streak.event();
  return usually(event != nullptr) ? event : restock(me);
}

Handle Tracker::restock(Caller& me) {
  const Queue queue = me.streak.queue();
  Guard guard(lock_);
  // Thousands of events can pile up between two state dumps, and fall out of the cache. But a query costs ten records.
  constexpr std::size_t batch = 512, in_flight = 16;
  me.streak.hand_over(pending_);
  if (serial_ - last_query_ >= batch) {
    last_query_ = serial_;
    if (const auto [longest, marks] = pending_.longest(queue.context); marks.size() >= batch / 2)
      drop_if_passed(guard, longest, marks[marks.size() - in_flight]);
  }
  me.streak.restart(queue, pending_);
  if (me.streak.event() != nullptr) return me.streak.event();

  guard.unlock();
  constexpr unsigned without_timing = 2;
  Handle event = nullptr;
  if (driver_.create_event(&event, without_timing) != success) return nullptr;
  guard.lock();
  pending_.put_back(queue.context, {&event, 1});
  me.streak.restart(queue, pending_);
  return me.streak.event();
}

void Tracker::drop_if_passed(Guard& guard, const Queue& queue, Mark mark) {
  guard.unlock();
  int mode = relaxed_capture;
  driver_.exchange_capture_mode(&mode);
  const bool is_passed = driver_.query_event(mark.event) == success;
  driver_.exchange_capture_mode(&mode);
  guard.lock();
  if (is_passed) pending_.drop(queue, mark.serial);
}

void Tracker::forget_handles() {
  const std::lock_guard guard(lock_);
  kernels_.forget_handles();
  for (const auto& caller : callers_) caller->kernels.forget_handles();
}

void Tracker::forget(std::optional<Handle> context) {
  forget_handles();
  const std::lock_guard guard(lock_);
  pending_.forget(context);
  for (const auto& caller : callers_) {
    caller->streak.forget(context);
    caller->blocking_launch.reset();
  }
  last_launcher_ = nullptr;
}

Tracker::Caller& Tracker::caller() {
  auto* me = static_cast<Caller*>(pthread_getspecific(caller_key));
  return me != nullptr ? *me : enrol();
}

Tracker::Caller& Tracker::enrol() {
  const std::lock_guard guard(lock_);
  const auto free = std::ranges::find_if(callers_, [](const auto& caller) { return caller->is_free.exchange(false); });
  Caller& me = free != callers_.end() ? **free : *callers_.emplace_back(std::make_unique<Caller>());
  me.thread = ++serial_;
  me.unfinished.reset();
  me.streak.restart({}, pending_);
  pthread_setspecific(caller_key, &me);
  return me;
}

void Tracker::wait_for_dump() const {
  while (layout::read(log_.hold) != 0) std::this_thread::sleep_for(10ms);
}

// Drops the marks that the stream has passed, and returns the first that it has not. An event that is reused meanwhile
// makes a launch that has ended look alive, for one state dump.
std::optional<Mark> Tracker::retire(const Queue& queue, std::span<const Mark> marks) {
  const auto is_passed = [&](const Mark& mark) { return driver_.query_event(mark.event) != not_ready; };
  // Queries get in the way of launches. Where that matters, the GPU is waiting for the host, and one is enough.
  const auto first =
      marks.empty() || is_passed(marks.back()) ? marks.end() : std::ranges::partition_point(marks, is_passed);
  const std::lock_guard guard(lock_);
  pending_.drop(queue, first == marks.begin() ? 0 : std::prev(first)->serial);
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
    for (const auto& caller : callers_) {
      caller->streak.hand_over(pending_);
      if (caller->blocking_launch) blocking.push_back(*caller->blocking_launch);
      if (const char* call = caller->call;
          std::exchange(caller->published_calls, caller->calls) == caller->calls && call != nullptr)
        calls.push_back(call);
    }
    queues = pending_.all();
  }
  std::map<word, MarkInStream> running;
  for (const auto& [queue, marks] : queues)
    if (const auto mark = retire(queue, marks); mark && mark->kernel != nullptr)
      running[mark->serial] = {*mark, queue.stream};
  for (const MarkInStream& launch : blocking)
    if (driver_.query_event(launch.mark.event) == success) running[launch.mark.serial] = launch;

  layout::write(log_.sequence, log_.sequence + 1);
  std::atomic_thread_fence(std::memory_order_release);
  StateDump& state = log_.state;
  state.running_count = state.call_count = 0;
  for (const auto& [serial, launch] : running) {
    if (state.running_count == max_running) break;
    const auto& [mark, stream] = launch;
    Running& entry = state.running[state.running_count++] = {
        serial, stream, mark.grid, mark.block, mark.kernel->sms, mark.kernel->blocks_per_sm, {}};
    layout::write_text(entry.name, mark.kernel->name);
  }
  for (const char* call : calls)
    if (state.call_count < max_calls) layout::write_text(state.calls[state.call_count++].name, call);
  layout::write(log_.sequence, log_.sequence + 1);
}

}  // namespace warpdog::interposer
