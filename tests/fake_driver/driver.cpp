// Just enough of the CUDA driver. A stream is the time at which its work ends, and a kernel is its name and takes as
// many milliseconds as it has blocks. Variables named FAKE_* make it one driver or another.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <map>
#include <span>
#include <thread>

#include "instrumentation/interposer/driver.hpp"
#include "instrumentation/system/environment.hpp"

namespace {

using Clock = std::chrono::steady_clock;

std::atomic<int> resets;

struct Event {
  std::atomic<Clock::time_point> time;
  int resets_before = resets;
};

std::atomic<Clock::time_point>& time_of(void* handle) {
  auto* event = static_cast<Event*>(handle);
  if (event->resets_before != resets) std::abort();
  return event->time;
}

// By handle and, for a per-thread stream, thread.
std::map<std::pair<void*, pid_t>, Clock::time_point> ends;

Clock::time_point& end_of(void* stream) {
  using namespace warpdog::interposer;
  return ends[{stream == nullptr ? legacy_stream : stream, stream == per_thread_stream ? gettid() : 0}];
}

bool is_capturing = false, is_primary_active = true;

int setting(const char* variable, int otherwise) {
  const std::string text = warpdog::environment(variable);
  return text.empty() ? otherwise : std::stoi(text);
}

// With FAKE_CONTEXTLESS, a program's handles are CUkernels, and so many of them may be launched. These are their
// CUfunctions, with the generation of the modules and contexts that each belongs to.
std::map<const void*, int> functions;
int generation = 0;

void check_handle(const void* kernel, const void* stream) {
  using namespace warpdog::interposer;
  static int contextless = 0;
  if (const auto function = functions.find(kernel); function != functions.end()) {
    if (function->second != generation || (stream != legacy_stream && stream != per_thread_stream)) std::abort();
  } else if (++contextless; contextless > setting("FAKE_CONTEXTLESS", contextless)) {
    std::abort();
  }
}

int occupy(void* stream, unsigned ms) {
  if (is_capturing) return 0;
  end_of(stream) = std::max(end_of(stream), Clock::now()) + std::chrono::milliseconds(ms);
  return 0;
}

int drain() {
  for (const auto& [stream, end] : ends) std::this_thread::sleep_until(end);
  return 0;
}

int end_of_launch() { return setting("CUDA_LAUNCH_BLOCKING", 0) != 0 && !is_capturing ? drain() : 0; }

}  // namespace

extern "C" {

int cuGetProcAddress_v2(const char* name, void** function, int /*version*/, unsigned long /*flags*/, void* /*status*/) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&drain), &self);
  *function = dlsym(dlopen(self.dli_fname, RTLD_LAZY), name);
  return 0;
}

int cuLaunchKernel(void* /*kernel*/, unsigned blocks, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void* stream, void*, void*) {
  occupy(stream, blocks);
  return end_of_launch();
}

int cuLaunchCooperativeKernel(void* kernel, unsigned blocks, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                              void* stream, void*) {
  return cuLaunchKernel(kernel, blocks, 0, 0, 0, 0, 0, 0, stream, nullptr, nullptr);
}

int cuLaunchKernelEx(const warpdog::interposer::LaunchConfig* config, void* kernel, void*, void*) {
  if (is_capturing) std::abort();
  check_handle(kernel, config->stream);
  if (const int refusal = setting("FAKE_REFUSAL", 0); refusal != 0) return refusal;
  const std::span attributes(config->attributes, config->attribute_count);
  if (setting("FAKE_ONLY_COOPERATIVE", 0) != 0 && std::ranges::none_of(attributes, [](const auto& attribute) {
        return attribute.id == 2 && attribute.value[0] == 1;
      }))
    std::abort();
  const Clock::time_point start = end_of(config->stream);
  occupy(config->stream, config->grid[0]);
  for (const auto& attribute : attributes)
    if (attribute.id == warpdog::interposer::LaunchAttribute::programmatic_event)
      time_of(attribute.event.handle) = setting("FAKE_EARLY_EVENTS", 0) != 0 ? start : end_of(config->stream);
  return end_of_launch();
}

int cuStreamWaitValue32(void* stream, unsigned ms) { return occupy(stream, ms); }
int cuCtxSynchronize() { return drain(); }
int cuMemFree() { return drain(); }

int cuModuleUnload() {
  ++generation;
  return 0;
}

int cuLibraryUnload() { return cuModuleUnload(); }

int cuDriverGetVersion(int* version) {
  *version = setting("FAKE_VERSION", 42);
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 2;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int multiprocessor_count = 16;
  *value = attribute == multiprocessor_count ? 10 : device == 0 ? 9 : setting("FAKE_MAJOR", 9);
  return 0;
}

int cuCtxGetDevice(int* device) {
  *device = 0;
  return 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void* /*kernel*/, int threads, std::size_t shared_bytes) {
  static int asked = 0;
  ++asked;
  if (asked > setting("FAKE_MOST_OCCUPANCIES", asked)) std::abort();
  std::this_thread::sleep_for(std::chrono::milliseconds(setting("FAKE_OCCUPANCY_MS", 0)));
  *blocks = std::min(2048 / threads, static_cast<int>(100'000 / (shared_bytes + 1)));
  return setting("FAKE_OCCUPANCY_ERROR", 0);
}

int cuCtxGetCurrent(void** context) {
  static int only = 0;
  *context = &only;
  return 0;
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* is_active) {
  *is_active = is_primary_active ? 1 : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context) { return cuCtxGetCurrent(context); }
int cuDevicePrimaryCtxRelease() { return 0; }

int cuDevicePrimaryCtxReset() {
  ++resets;
  return cuModuleUnload();
}

int cuCtxDetach() { return cuDevicePrimaryCtxReset(); }

// With FAKE_LAST_USER, the green context is not the current one, but all that keeps that alive.
int cuCtxFromGreenCtx(void** context) { return setting("FAKE_LAST_USER", 0) != 0 ? 0 : cuCtxGetCurrent(context); }

int cuGreenCtxDestroy() {
  is_primary_active = setting("FAKE_LAST_USER", 0) == 0;
  return cuDevicePrimaryCtxReset();
}

int cuStreamBeginCapture() {
  is_capturing = true;
  return 0;
}

int cuStreamBeginCaptureInANewWay() { return cuStreamBeginCapture(); }

int cuStreamEndCapture() {
  constexpr int illegal_state = 401;
  if (!is_capturing) return illegal_state;
  is_capturing = false;
  return 0;
}

int cuStreamIsCapturing(void* /*stream*/, int* status) {
  *status = is_capturing ? 1 : 0;
  return 0;
}

int cuKernelGetName(const char** name, const char* kernel) {
  *name = kernel;
  return 0;
}

int cuFuncGetName(const char** name, const char* kernel) {
  constexpr int invalid_handle = 400;
  return setting("FAKE_CONTEXTLESS", 0) != 0 ? invalid_handle : cuKernelGetName(name, kernel);
}

int cuKernelGetFunction(const void** function, const char* kernel) {
  if (setting("FAKE_CONTEXTLESS", 0) == 0) std::abort();
  static std::deque<std::string> names;
  *function = names.emplace_back(kernel).c_str();
  functions[*function] = generation;
  return 0;
}

int cuFuncLoad() { return 0; }

int cuEventCreate(Event** event) {
  // The interposer may query them until the process ends.
  static auto& events = *new std::deque<Event>;
  *event = &events.emplace_back();
  return 0;
}

int cuEventRecord(Event* event, void* stream) {
  if (is_capturing) std::abort();
  static int recorded = 0;
  ++recorded;
  if (recorded > setting("FAKE_MOST_RECORDS", recorded)) std::abort();
  // A stream's queue is finite.
  if (recorded % 1000 == 0) drain();
  time_of(event) = end_of(stream);
  return 0;
}

int cuEventQuery(Event* event) { return Clock::now() >= time_of(event).load() ? 0 : 600; }
}
