// Stands in for libcuda.so.1. What it does not define falls through to the real driver, which it links against.
// Programs get at the driver by exported names and through cuGetProcAddress, so both lead here.
#include <algorithm>
#include <span>
#include <string_view>

#include "instrumentation/launches/carrying.hpp"
#include "instrumentation/launches/tracker.hpp"

namespace warpdog::launches {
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
  reset_primary,
  release_primary,
  look_up,
  other
};

constexpr bool is_launch(Role role) {
  return role == Role::launch || role == Role::launch_cooperative || role == Role::launch_ex ||
         role == Role::launch_graph;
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

std::optional<Launch> launch_in(const Binding& binding, const Arguments& arguments) {
  const auto sizes = [&](std::size_t first) {
    return std::array{static_cast<std::uint32_t>(arguments[first]), static_cast<std::uint32_t>(arguments[first + 1]),
                      static_cast<std::uint32_t>(arguments[first + 2])};
  };
  Launch launch;
  if (binding.role == Role::launch || binding.role == Role::launch_cooperative) {
    launch = {pointer<void>(arguments[0]), pointer<void>(arguments[8]), sizes(1), sizes(4),
              static_cast<std::uint32_t>(arguments[7])};
  } else if (const auto* config = pointer<const LaunchConfig>(arguments[0]);
             binding.role == Role::launch_ex && config != nullptr) {
    const std::span attributes(config->attributes, config->attributes != nullptr ? config->attribute_count : 0);
    launch = {pointer<void>(arguments[1]),
              config->stream,
              config->grid,
              config->block,
              config->shared_bytes,
              std::ranges::any_of(attributes, [](const LaunchAttribute& attribute) {
                return attribute.id == LaunchAttribute::programmatic_serialization && attribute.value[0] != 0;
              })};
  } else if (binding.role == Role::launch_graph) {
    launch.stream = pointer<void>(arguments[1]);
  } else {
    return std::nullopt;
  }
  if (launch.stream == nullptr) launch.stream = binding.is_per_thread ? per_thread_stream : legacy_stream;
  return launch;
}

// None if it cannot carry an event.
std::optional<KernelCall> carrier_in(const Binding& binding, const Launch& launch, const Arguments& arguments) {
  if (binding.role == Role::launch)
    return KernelCall{{launch.grid, launch.block, launch.shared_bytes, launch.stream, nullptr, 0},
                      launch.function,
                      pointer<void>(arguments[9]),
                      pointer<void>(arguments[10])};
  if (binding.role != Role::launch_ex) return std::nullopt;
  LaunchConfig config = *pointer<const LaunchConfig>(arguments[0]);
  if (!can_carry_event(config)) return std::nullopt;
  config.stream = launch.stream;
  return KernelCall{config, launch.function, pointer<void>(arguments[2]), pointer<void>(arguments[3])};
}

// Releasing a primary context may only lower its count of users.
Result end_context(Tracker& tracker, const Binding& binding, const Arguments& arguments) {
  const auto device = static_cast<int>(arguments[0]);
  Handle context = binding.role == Role::end_context ? pointer<void>(arguments[0]) : tracker.primary_context(device);
  const auto no_queries = tracker.hold_queries();
  const Result result = std::apply(binding.real, arguments);
  if (binding.role != Role::release_primary || tracker.primary_context(device) == nullptr) tracker.forget(context);
  return result;
}

// The publisher can see which call this thread is in.
template <class Call>
Result in_view(Tracker& tracker, Tracker::CallSlot& slot, const char* name, const Call& call) {
  slot.serial.store(slot.serial.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  slot.name.store(name, std::memory_order_relaxed);
  const Result result = call();
  slot.name.store(nullptr, std::memory_order_relaxed);
  if (result != success) [[unlikely]]
    tracker.obey_hold();
  return result;
}

// The driver's own code fills the caches, so each line of ours is fetched anew, and they had better be few and
// together.
[[gnu::flatten]] Result pass_launch(const Binding& binding, const Arguments& arguments) {
  const std::optional<Launch> launch = launch_in(binding, arguments);
  Tracker* tracker = Tracker::if_started();
  if (tracker == nullptr) [[unlikely]]
    tracker = Tracker::started();
  if (tracker == nullptr || !launch) return std::apply(binding.real, arguments);
  Tracker::Caller& me = tracker->caller();
  const bool is_followed = tracker->before(me, *launch);
  const std::optional<KernelCall> carrier = is_followed ? carrier_in(binding, *launch, arguments) : std::nullopt;
  Handle event = carrier ? tracker->event_to_carry(me) : nullptr;
  bool is_carried = false;
  const Result result = in_view(*tracker, *me.slot, binding.name, [&] {
    is_carried = carrier && event != nullptr && launch_carrying(event, *carrier, tracker->driver()) == success;
    // Any error has to be the one that the program's own call gives.
    return is_carried ? success : std::apply(binding.real, arguments);
  });
  if (is_followed) tracker->note_return(me);
  if (!is_followed || result != success) return result;
  if (event != nullptr && !is_carried) tracker->stop_carrying();
  tracker->after(me, *launch, is_carried);
  return result;
}

Result pass_other(const Binding& binding, const Arguments& arguments) {
  Tracker* tracker = Tracker::if_started();
  if (tracker == nullptr) return std::apply(binding.real, arguments);
  Tracker::Caller& me = tracker->caller();
  tracker->flush(me);
  if (binding.role == Role::stream_wait) tracker->note_stream_wait();
  if (binding.role == Role::unload) tracker->forget_handles();
  if (binding.role == Role::end_context || binding.role == Role::reset_primary || binding.role == Role::release_primary)
    return end_context(*tracker, binding, arguments);
  const Result result = in_view(*tracker, *me.slot, binding.name, [&] { return std::apply(binding.real, arguments); });
  if (binding.role == Role::other && result == success) tracker->note_end_of_a_wait();
  return result;
}

Result pass_look_up(const Binding& binding, const Arguments& arguments) {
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

}  // namespace warpdog::launches
