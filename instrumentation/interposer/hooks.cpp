// Takes the place of libcuda.so.1. What it does not define falls through to the real driver, which it links against.
// Programs get at the driver by exported names and through cuGetProcAddress, so both lead here.
#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "instrumentation/interposer/carrying.hpp"
#include "instrumentation/interposer/tracker.hpp"

namespace warpdog::interposer {
namespace {

// Every call that is hooked takes only integers and pointers, eleven at the most, so one signature passes them all on.
using Word = std::uintptr_t;
using Function = Result (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
using Arguments = std::array<Word, 11>;

enum class Role {
  launch,
  launch_cooperative,
  launch_ex,
  launch_graph,
  stream_wait,
  begin_capture,
  end_capture,
  unload,
  end_context,
  end_green_context,
  reset_primary,
  release_primary,
  look_up,
  other
};

constexpr bool is_launch(Role role) {
  return role == Role::launch || role == Role::launch_cooperative || role == Role::launch_ex ||
         role == Role::launch_graph;
}

constexpr bool may_end_context(Role role) {
  return role == Role::end_context || role == Role::end_green_context || role == Role::reset_primary ||
         role == Role::release_primary;
}

struct Binding {
  const char* name;
  Role role;
  Function real;
  bool is_per_thread;  // the null stream means the thread's own
};

// X(name, role), for the names that cuGetProcAddress knows.
// clang-format off
#define WARPDOG_HOOKS(X) \
  X(cuLaunchKernel, launch) X(cuLaunchCooperativeKernel, launch_cooperative) \
  X(cuLaunchKernelEx, launch_ex) X(cuGraphLaunch, launch_graph) \
  X(cuStreamWaitEvent, stream_wait) X(cuStreamWaitValue32, stream_wait) \
  X(cuStreamWaitValue64, stream_wait) X(cuStreamBatchMemOp, stream_wait) \
  X(cuLaunchHostFunc, stream_wait) X(cuStreamAddCallback, stream_wait) \
  X(cuWaitExternalSemaphoresAsync, stream_wait) X(cuModuleUnload, unload) \
  X(cuLibraryUnload, unload) X(cuCtxDestroy, end_context) \
  X(cuCtxDetach, end_context) X(cuGreenCtxDestroy, end_green_context) \
  X(cuDevicePrimaryCtxReset, reset_primary) X(cuDevicePrimaryCtxRelease, release_primary) \
  X(cuGetProcAddress, look_up) X(cuCtxSynchronize, other) \
  X(cuStreamSynchronize, other) X(cuEventSynchronize, other) \
  X(cuStreamDestroy, other) X(cuStreamBeginCapture, begin_capture) \
  X(cuStreamBeginCaptureToGraph, begin_capture) X(cuMemFree, other) \
  X(cuMemFreeHost, other) X(cuMemHostAlloc, other) \
  X(cuMemAlloc, other) X(cuMemcpy, other) \
  X(cuMemcpyDtoH, other) X(cuMemcpyHtoD, other) \
  X(cuMemcpyDtoHAsync, other) X(cuModuleLoadData, other) \
  X(cuLibraryLoadData, other) X(cuStreamEndCapture, end_capture)
// clang-format on

Result dispatch(const Binding& binding, const Arguments& arguments);

template <class T>
T* pointer(Word argument) {
  return reinterpret_cast<T*>(argument);
}

// What cuGetProcAddress hands out: a function for each binding.
constexpr std::size_t most_bindings = 192;
std::array<Binding, most_bindings> bindings;

template <std::size_t Slot, class... Words>
Result bound(Words... words) {
  return dispatch(bindings[Slot], {words...});
}

Function bind(const Binding& binding) {
  static constexpr auto functions = []<std::size_t... Slots>(std::index_sequence<Slots...>) {
    return std::array<Function, most_bindings>{bound<Slots>...};
  }
  (std::make_index_sequence<most_bindings>());
  static std::mutex lock;
  const std::lock_guard guard(lock);
  auto* const slot = std::ranges::find_if(bindings, [&](const Binding& other) {
    return other.real == nullptr || (other.real == binding.real && other.is_per_thread == binding.is_per_thread);
  });
  if (slot == bindings.end()) return binding.real;
  if (slot->real == nullptr) *slot = binding;
  return functions[static_cast<std::size_t>(slot - bindings.begin())];
}

void hook_result_of_look_up(const Arguments& arguments) {
#define WARPDOG_ENTRY(name, role) Binding{#name, Role::role, nullptr, false},
  static constexpr std::array hooks = {WARPDOG_HOOKS(WARPDOG_ENTRY)};
  constexpr Word per_thread_default_stream = 2;
  Function& found = *pointer<Function>(arguments[1]);
  const auto* hook = std::ranges::find(hooks, std::string_view(pointer<const char>(arguments[0])), &Binding::name);
  if (hook != hooks.end() && found != nullptr)
    found = bind({hook->name, hook->role, found, (arguments[3] & per_thread_default_stream) != 0});
}

LaunchCall plain_launch_in(const Arguments& arguments) {
  const auto size = [&](std::size_t index) { return static_cast<std::uint32_t>(arguments[index]); };
  return {
      .config =
          {{size(1), size(2), size(3)}, {size(4), size(5), size(6)}, size(7), pointer<void>(arguments[8]), nullptr, 0},
      .function = pointer<void>(arguments[0]),
      .parameters = pointer<void>(arguments[9]),
      .extra = pointer<void>(arguments[10]),
      .can_carry_event = true,
      .is_dependent = false};
}

[[gnu::noinline]] LaunchCall special_launch_in(Role role, const Arguments& arguments) {
  if (role == Role::launch_cooperative) {
    static constexpr LaunchAttribute together = {LaunchAttribute::cooperative, {.value = {1}}};
    LaunchCall launch = plain_launch_in(arguments);
    launch.config.attributes = &together;
    launch.config.attribute_count = 1;
    launch.extra = nullptr;
    return launch;
  }
  if (role == Role::launch_graph) {
    LaunchCall launch{};
    launch.config.stream = pointer<void>(arguments[1]);
    return launch;
  }
  const LaunchConfig& config = *pointer<const LaunchConfig>(arguments[0]);
  const std::span attributes(config.attributes, config.attributes != nullptr ? config.attribute_count : 0);
  return {.config = config,
          .function = pointer<void>(arguments[1]),
          .parameters = pointer<void>(arguments[2]),
          .extra = pointer<void>(arguments[3]),
          .can_carry_event = can_carry_event(config),
          .is_dependent = std::ranges::any_of(attributes, [](const LaunchAttribute& attribute) {
            return attribute.id == LaunchAttribute::programmatic_serialization && attribute.value[0] != 0;
          })};
}

LaunchCall launch_in(const Binding& binding, const Arguments& arguments) {
  LaunchCall launch =
      usually(binding.role == Role::launch) ? plain_launch_in(arguments) : special_launch_in(binding.role, arguments);
  Handle& stream = launch.config.stream;
  Handle by_default = binding.is_per_thread ? per_thread_stream : legacy_stream;
  stream = stream != nullptr ? stream : by_default;
  return launch;
}

// Null if it is not active.
Handle primary_context(int device, const Driver& driver) {
  unsigned flags = 0;
  int is_active = 0;
  Handle context = nullptr;
  if (driver.primary_state(device, &flags, &is_active) == success && is_active != 0 &&
      driver.retain_primary(&context, device) == success)
    driver.release_primary(device);
  return context;
}

std::vector<Handle> primary_contexts(const Driver& driver) {
  int devices = 0;
  driver.device_count(&devices);
  std::vector<Handle> active;
  for (int device = 0; device < devices; ++device)
    if (Handle context = primary_context(device, driver)) active.push_back(context);
  return active;
}

// A primary context ends with its last user, which may be a green context.
Result end_context(Tracker& tracker, const Binding& binding, const Arguments& arguments) {
  Handle named = pointer<void>(arguments[0]);
  if (binding.role == Role::end_green_context) tracker.driver().context_of_green(&named, named);
  if (binding.role == Role::reset_primary) named = primary_context(static_cast<int>(arguments[0]), tracker.driver());
  const std::vector<Handle> primaries = primary_contexts(tracker.driver());
  const auto no_queries = tracker.hold_queries();
  const Result result = std::apply(binding.real, arguments);
  if (binding.role != Role::release_primary) tracker.forget(named);
  const std::vector<Handle> left = primary_contexts(tracker.driver());
  for (Handle primary : primaries)
    if (std::ranges::count(left, primary) == 0) tracker.forget(primary);
  return result;
}

// The publisher can see which call this thread is in.
template <class Call>
Result record_host_call(Tracker& tracker, Tracker::Caller& me, const char* name, const Call& call) {
  me.calls.store(me.calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  me.call.store(name, std::memory_order_relaxed);
  const Result result = call();
  me.call.store(nullptr, std::memory_order_relaxed);
  if (result != success) [[unlikely]]
    tracker.wait_for_dump();
  return result;
}

// The program's own call.
[[gnu::noinline]] Result forward_host_call(Tracker& tracker, Tracker::Caller& me, const Binding& binding,
                                           const Arguments& arguments) {
  return record_host_call(tracker, me, binding.name, [&] { return std::apply(binding.real, arguments); });
}

[[gnu::flatten]] Result pass_launch(const Binding& binding, const Arguments& arguments) {
  Tracker* tracker = Tracker::if_started();
  if (tracker == nullptr) tracker = Tracker::started();
  if (!usually(tracker != nullptr) || !usually(arguments[0] != 0)) return std::apply(binding.real, arguments);
  LaunchCall launch = launch_in(binding, arguments);
  Tracker::Caller& me = tracker->caller();
  if (!usually(tracker->before(me, launch))) return forward_host_call(*tracker, me, binding, arguments);
  Handle event = tracker->event_to_carry(me, launch);
  if (usually(event != nullptr)) {
    RecentKernels::Entry* recent = Tracker::recent_kernel(me, launch);
    const auto carrying = [&] {
      return launch_carrying(event, tracker->function_to_launch(launch, recent), launch, tracker->driver());
    };
    if (usually(record_host_call(*tracker, me, binding.name, carrying) == success)) {
      tracker->mark_end(me, launch, recent);
      return success;
    }
  }
  // Any error has to be the one that the program's own call gives.
  const Result result = forward_host_call(*tracker, me, binding, arguments);
  if (result == success && event != nullptr) tracker->stop_carrying();
  tracker->after(me, launch, result);
  return result;
}

[[gnu::noinline]] Result pass_other(const Binding& binding, const Arguments& arguments) {
  Tracker* tracker = Tracker::if_started();
  if (tracker == nullptr) return std::apply(binding.real, arguments);
  Tracker::Caller& me = tracker->caller();
  tracker->flush(me);
  if (binding.role == Role::stream_wait) tracker->note_stream_wait();
  if (binding.role == Role::unload) tracker->forget_handles();
  if (may_end_context(binding.role)) return end_context(*tracker, binding, arguments);
  const Result result = forward_host_call(*tracker, me, binding, arguments);
  if (binding.role == Role::other && result == success) tracker->note_end_of_a_wait();
  return result;
}

[[gnu::noinline]] Result pass_look_up(const Binding& binding, const Arguments& arguments) {
  const Result result = std::apply(binding.real, arguments);
  if (result == success) hook_result_of_look_up(arguments);
  return result;
}

Result dispatch(const Binding& binding, const Arguments& arguments) {
  if (binding.real == nullptr) return not_found;
  if (is_launch(binding.role)) [[likely]]
    return pass_launch(binding, arguments);
  if (binding.role == Role::look_up) return pass_look_up(binding, arguments);
  if (binding.role == Role::begin_capture) Tracker::note_capture();
  const Result result = pass_other(binding, arguments);
  if (result == success && binding.role == Role::end_capture) Tracker::note_end_of_capture();
  return result;
}

}  // namespace

#define WARPDOG_EXPORT(symbol, name, role, is_per_thread)                                                         \
  extern "C" [[gnu::visibility("default")]] Result symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, \
                                                          Word h, Word i, Word j, Word k) {                       \
    static const Binding binding{#name, Role::role, reinterpret_cast<Function>(real_function(#symbol)),           \
                                 is_per_thread};                                                                  \
    return dispatch(binding, {a, b, c, d, e, f, g, h, i, j, k});                                                  \
  }
// A call has some of these forms. One that the driver lacks answers CUDA_ERROR_NOT_FOUND.
#define WARPDOG_EXPORT_FORMS(name, role)       \
  WARPDOG_EXPORT(name, name, role, false)      \
  WARPDOG_EXPORT(name##_v2, name, role, false) \
  WARPDOG_EXPORT(name##_ptsz, name, role, true) WARPDOG_EXPORT(name##_v2_ptsz, name, role, true)
WARPDOG_HOOKS(WARPDOG_EXPORT_FORMS)
WARPDOG_EXPORT(cuMemcpy_ptds, cuMemcpy, other, true)
WARPDOG_EXPORT(cuMemcpyDtoH_v2_ptds, cuMemcpyDtoH, other, true)
WARPDOG_EXPORT(cuMemcpyHtoD_v2_ptds, cuMemcpyHtoD, other, true)

}  // namespace warpdog::interposer
