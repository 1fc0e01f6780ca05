#include "instrumentation/sampler/debugger.hpp"

#include <dlfcn.h>

#include <thread>

#include "instrumentation/sampler/opening.hpp"

namespace warpdog::sampler {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Step = Handshake::Step;
using Trouble = Greeting::Trouble;

constexpr api::U32 most_devices = 64;

template <class T>
T* symbol(void* library, const char* name) {
  return library != nullptr ? reinterpret_cast<T*>(dlsym(library, name)) : nullptr;
}

}  // namespace

Debugger::Debugger(const std::string& helper, const std::string& driver)
    : helper_(helper), driver_(dlopen(driver.c_str(), RTLD_NOW)) {}

// The turn is the name of a socket, which is free again however its holder ends.
bool await_turn(std::chrono::seconds patience) {
  for (const Clock::time_point deadline = Clock::now() + patience;; std::this_thread::sleep_for(5ms)) {
    if (detail::descriptor turn = bound_socket("@warpdog.sampling." + std::to_string(geteuid()))) {
      // A sampler that is kept waiting must not keep the others waiting too.
      std::thread([held = std::move(turn)] { std::this_thread::sleep_for(longest_answer); }).detach();
      return true;
    }
    if (Clock::now() >= deadline) return false;
  }
}

Greeting Debugger::attach() {
  Greeting greeting = connect();
  if (greeting.trouble != Trouble::none) return greeting;
  for (api::U32 device = 0; device < most_devices; ++device)
    if ((devices_ >> device & 1) != 0 && call(api::suspend_device, device) == api::success)
      suspended_ |= api::U64{1} << device;
  take_events(api::Event::none);
  greeting.devices = suspended_;
  return greeting;
}

Greeting Debugger::connect() {
  auto* const get_version = symbol<api::Result(api::U32*, api::U32*, api::U32*)>(driver_, "cudbgGetAPIVersion");
  api::U32 major = 0, minor = 0, revision = 0;
  if (get_version == nullptr || get_version(&major, &minor, &revision) != api::success) return {Trouble::no_interface};
  if (major != api::known_major) return {Trouble::untried_version, major};

  // The two sides find each other by these.
  const api::U32 self = helper_.ask({Step::identify, static_cast<api::U32>(getpid())}).value_or(0);
  for (const auto& [name, value] :
       {std::pair("cudbgApiClientPid", self), {"cudbgApiClientRevision", revision}, {"cudbgSessionId", 0}})
    if (auto* word = symbol<api::U32>(driver_, name)) *word = value;
  const auto error = helper_.ask(
      {Step::attach, self, revision, api::lazy_function_loading | api::suspend_events | api::no_context_stack_events});
  if (!error) return {Trouble::program_gone};
  has_begun_ = *error != api::attach_not_possible && *error != api::not_supported;
  api::Result failure = *error;
  if (failure == api::success &&
      !connect_through(helper_, [&] { failure = start_interface(major, minor, revision); })) {
    failure = api::attach_not_possible;
    is_initialized_ = false;
  }
  if (failure != api::success) return {Trouble::refused, failure};
  const auto sends_event = helper_.ask({Step::start_events});
  if (sends_event && (*sends_event == 0 || await(api::Event::attach_complete))) return {};
  return {error_ != api::success ? Trouble::refused : Trouble::program_gone, error_};
}

api::Result Debugger::start_interface(api::U32 major, api::U32 minor, api::U32 revision) {
  constexpr int tries = 3;
  auto* const get_table = symbol<api::Result(api::U32, api::U32, api::U32, api::Table*)>(driver_, "cudbgGetAPI");
  api::Result result = get_table != nullptr ? get_table(major, minor, revision, &table_) : api::not_supported;
  if (result != api::success) return result;
  for (int attempt = 1; (result = call(api::initialize)) != api::success && attempt < tries; ++attempt)
    std::this_thread::sleep_for(100ms);
  is_initialized_ = result == api::success;
  return is_initialized_ ? call(
                               api::set_event_callback, +[](void* /*data*/) {})
                         : result;
}

bool Debugger::take_events(api::Event::Kind wanted) {
  bool has_any = false, has_wanted = false;
  for (api::Event event{};
       call(api::get_next_event, api::sync_queue, &event) == api::success && event.kind != api::Event::none;) {
    has_any = true;
    has_wanted |= event.kind == wanted;
    if (event.kind == api::Event::image_loaded) images_[api::U64{event.image.module}] = event.image;
    if (event.kind == api::Event::context_created) devices_ |= api::U64{1} << event.device % most_devices;
    if (event.kind == api::Event::internal_error) error_ = event.error;
    if (event.kind == api::Event::all_suspended &&
        (event.suspension.faulted_devices != 0 || event.suspension.broken_devices != 0))
      (void)helper_.ask({Step::end_after_fault});
  }
  if (has_any) call(api::acknowledge_events);
  return has_wanted;
}

bool Debugger::await(api::Event::Kind kind) {
  for (pollfd gone{helper_.fd(), POLLIN, 0}; !take_events(kind);)
    if (error_ != api::success || poll(&gone, 1, 1) == 1) return false;
  return true;
}

void Debugger::resume() {
  for (api::U32 device = 0; device < most_devices; ++device)
    if ((suspended_ >> device & 1) != 0) call(api::resume_device, device);
  suspended_ = 0;
}

// The devices go on first: if they do so only in the course of the detach, a fault of theirs hangs the program.
void Debugger::detach() {
  error_ = api::success;
  resume();
  const auto cleanup = has_begun_ ? helper_.ask({Step::detach}) : 0;
  if (!cleanup) return;
  const bool is_free = !is_initialized_ || *cleanup == 0 ||
                       (call(api::request_cleanup, *cleanup) == api::success && await(api::Event::detach_complete));
  if (is_initialized_) call(api::clear_attach_state);
  if (is_free) (void)helper_.ask({Step::finish});
  if (is_initialized_) call(api::finalize);
}

const api::Event::Image* Debugger::image_of(api::U64 module) const {
  const auto found = images_.find(module);
  return found != images_.end() ? &found->second : nullptr;
}

}  // namespace warpdog::sampler
