// Programs get at the driver by exported names and through cuGetProcAddress, so both lead here.
#include "instrumentation/interposer/hooks.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "instrumentation/interposer/attach_gate.hpp"
#include "instrumentation/interposer/helper.hpp"
#include "instrumentation/interposer/tracker.hpp"

namespace warpdog::interposer {
namespace {

using Arguments = std::array<Word, 14>;

struct Binding {
  const Hook* hook;
  Function real;
  bool is_per_thread;  // the null stream means the thread's own

  bool operator==(const Binding&) const = default;
};

Result dispatch(const Binding& binding, const Arguments& arguments);

template <class T>
T* pointer(Word argument) {
  return reinterpret_cast<T*>(argument);
}

// A call has forms for each version and each kind of default stream, and a driver may give each at two addresses.
constexpr std::size_t most_bindings = 640;
std::array<Binding, most_bindings> bindings;

template <std::size_t Slot, class... Words>
Result bound(Words... words) {
  return dispatch(bindings[Slot], {words...});
}

Function bind(std::string_view name, Function real, bool is_per_thread) {
  static constexpr auto functions = []<std::size_t... Slots>(std::index_sequence<Slots...>) {
    return std::array<Function, most_bindings>{bound<Slots>...};
  }
  (std::make_index_sequence<most_bindings>());
  const Binding binding{std::ranges::find(hooks, name, &Hook::name), real, is_per_thread};
  if (binding.hook == hooks.end() || real == nullptr) return real;
  static std::mutex lock;
  const std::lock_guard guard(lock);
  auto* const slot =
      std::ranges::find_if(bindings, [&](const Binding& other) { return other.real == nullptr || other == binding; });
  if (slot == bindings.end()) return real;
  if (slot->real == nullptr) *slot = binding;
  return functions[static_cast<std::size_t>(slot - bindings.begin())];
}

void hook_result_of_look_up(const Arguments& arguments) {
  constexpr Word per_thread_default_stream = 2;
  Function& found = *pointer<Function>(arguments[1]);
  found = bind(pointer<const char>(arguments[0]), found, (arguments[3] & per_thread_default_stream) != 0);
}

Handle stream_in(const Binding& binding, const Arguments& arguments) {
  const Hook& hook = *binding.hook;
  Handle named = hook.role == Role::launch_ex          ? pointer<const LaunchConfig>(arguments[0])->stream
                 : hook.stream != Hook::default_stream ? pointer<void>(arguments[static_cast<std::size_t>(hook.stream)])
                                                       : nullptr;
  return named != nullptr ? named : binding.is_per_thread ? per_thread_stream : legacy_stream;
}

Work work_in(const Binding& binding, const Arguments& arguments) {
  const auto size = [&](std::size_t index) { return static_cast<std::uint32_t>(arguments[index]); };
  Handle stream = stream_in(binding, arguments);
  const Role role = binding.hook->role;
  if (role == Role::launch)
    return {Work::Kind::kernel,          stream, pointer<void>(arguments[0]), {size(1), size(2), size(3)},
            {size(4), size(5), size(6)}, size(7)};
  if (role != Role::launch_ex) return {role == Role::launch_graph ? Work::Kind::graph : Work::Kind::transfer, stream};
  const LaunchConfig& config = *pointer<const LaunchConfig>(arguments[0]);
  const bool is_dependent = std::ranges::any_of(
      std::span(config.attributes, config.attributes != nullptr ? config.attribute_count : 0),
      [](const auto& each) { return each.id == LaunchAttribute::programmatic_serialization && each.value[0] != 0; });
  return {Work::Kind::kernel,  stream,      pointer<void>(arguments[1]), config.grid, config.block,
          config.shared_bytes, is_dependent};
}

// Null if it is not active.
Handle primary_context(int device) {
  unsigned flags = 0;
  int is_active = 0;
  Handle context = nullptr;
  if (driver().primary_state(device, &flags, &is_active) == success && is_active != 0 &&
      driver().retain_primary(&context, device) == success)
    driver().release_primary(device);
  return context;
}

std::vector<Handle> primary_contexts() {
  int devices = 0;
  driver().device_count(&devices);
  std::vector<Handle> active;
  for (int device = 0; device < devices; ++device)
    if (Handle context = primary_context(device)) active.push_back(context);
  return active;
}

// A primary context ends with its last user, which may be a green context.
Result end_context(Tracker& tracker, Role role, Word argument, const Forward& forward) {
  Handle named = pointer<void>(argument);
  if (role == Role::end_green_context) driver().context_of_green(&named, named);
  if (role == Role::reset_primary) named = primary_context(static_cast<int>(argument));
  const std::vector<Handle> primaries = primary_contexts();
  const NoSampler no_sampler;
  const auto no_queries = tracker.keep_monitor_from_contexts();
  const Result result = forward();
  if (role != Role::release_primary) tracker.forget(named);
  const std::vector<Handle> left = primary_contexts();
  for (Handle primary : primaries)
    if (std::ranges::count(left, primary) == 0) tracker.forget(primary);
  return result;
}

constexpr bool launches(Role role) {
  return role == Role::launch || role == Role::launch_ex || role == Role::launch_graph;
}

constexpr bool submits_work(Role role) {
  return launches(role) || role == Role::transfer || role == Role::wait_event || role == Role::unplaced_work;
}

Result pass_on(const Binding& binding, const Arguments& arguments) {
  const Role role = binding.hook->role;
  std::optional<AttachGate::Pass> no_attach;
  if (submits_work(role) || role == Role::switch_context) no_attach.emplace();
  // A copy is where the host of a hung kernel often waits, so a sampler is not to wait for its end.
  if (!launches(role) && role != Role::switch_context) no_attach.reset();
  return std::apply(binding.real, arguments);
}

Result follow(Tracker& tracker, const Binding& binding, const Arguments& arguments) {
  const auto forward = [&] { return pass_on(binding, arguments); };
  const Tracker::InCall in_call(
      tracker, *binding.hook,
      {reinterpret_cast<word>(__builtin_return_address(0)) - 1, reinterpret_cast<word>(__builtin_dwarf_cfa()),
       *static_cast<word*>(__builtin_frame_address(0))});
  switch (const Role role = binding.hook->role) {
    case Role::launch:
    case Role::launch_ex:
    case Role::launch_graph:
    case Role::transfer: return tracker.submit(work_in(binding, arguments), forward);
    case Role::wait_event:
      return tracker.submit(work_in(binding, arguments), [&] { return tracker.without_stream_queries(forward); });
    case Role::unplaced_work: return tracker.submit_unplaced(forward);
    case Role::begin_capture:
    case Role::destroy_stream: return tracker.close_stream(stream_in(binding, arguments), forward);
    case Role::sync_stream: return tracker.synchronize(stream_in(binding, arguments), forward);
    case Role::sync_context: return tracker.synchronize(std::nullopt, forward);
    case Role::end_context:
    case Role::end_green_context:
    case Role::reset_primary:
    case Role::release_primary: return end_context(tracker, role, arguments[0], forward);
    default: return forward();
  }
}

Result dispatch(const Binding& binding, const Arguments& arguments) {
  const Role role = binding.hook->role;
  if (role == Role::switch_context) return pass_on(binding, arguments);
  if (role == Role::share_memory) Tracker::note_shared_memory();
  if (role == Role::create_stream || role == Role::destroy_stream)
    Tracker::count_streams(role == Role::create_stream ? 1 : -1);
  if (role == Role::unload) known_kernels().forget_handles();
  Tracker* tracker = submits_work(role) ? Tracker::started() : Tracker::if_started();
  const bool is_followed = tracker != nullptr && (role != Role::launch_ex || arguments[0] != 0);
  const Result result = is_followed ? follow(*tracker, binding, arguments) : std::apply(binding.real, arguments);
  if (result != success) {
    if (tracker != nullptr) tracker->wait_for_dump();
  } else if (role == Role::look_up) {
    hook_result_of_look_up(arguments);
  } else if (role == Role::name_function) {
    known_kernels().note_name(*pointer<Handle>(arguments[0]), pointer<const char>(arguments[2]));
  } else if (role == Role::function_of_kernel) {
    known_kernels().note_same(*pointer<Handle>(arguments[0]), pointer<void>(arguments[1]));
  }
  return result;
}

}  // namespace

Function hooked(std::string_view symbol, Function real) {
  return bind(symbol.substr(0, symbol.find('_')), real, symbol.ends_with("_ptsz") || symbol.ends_with("_ptds"));
}

}  // namespace warpdog::interposer
